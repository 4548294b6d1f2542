"""Throughput of a SafeMapFunction that reads a resource, beside a plain MapFunction that reads an attribute.

Both run in one job and take blocks of records in turn, so that the machine's drift falls on both alike.
"""

import argparse
import io
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import harness
from pyflink.common import Types
from pyflink.datastream import MapFunction

from safeflink import SafeMapFunction, resource


class Plain(MapFunction):
    def open(self, runtime_context: object) -> None:
        self.client = io.StringIO()

    def map(self, n: int) -> bool:
        return self.client.closed


class Safe(SafeMapFunction):
    client = resource(io.StringIO)

    def map(self, n: int) -> bool:
        return self.client.closed


def timed_block(size: int, log: Path, _: int) -> Iterator[int]:
    """The chained function pulls each record in turn, so its time is in this."""
    started = time.perf_counter()
    yield from range(size)
    with log.open("a") as rates:
        print(size / (time.perf_counter() - started), file=rates)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--records", type=int, default=2000, help="in a block")
    parser.add_argument("--blocks", type=int, default=150)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        logs = {kind: Path(folder, kind.__base__.__name__) for kind in (Safe, Plain)}
        # With a bundle for each block, the one task hands a block to one function, then one to the other.
        env, stream = harness.numbers(args.blocks, settings={"python.fn-execution.bundle.size": "1"})
        for kind, log in logs.items():
            records = stream.flat_map(partial(timed_block, args.records, log), Types.LONG())
            records.map(kind(), Types.BOOLEAN()).filter(
                bool
            )  # no output, whose cost would hide the function's
        env.execute()
        rates = {log.name: [float(rate) for rate in log.read_text().split()] for log in logs.values()}
    harness.print_rates(
        f"{args.blocks} blocks of {args.records:,} records, records/s", rates, "SafeMapFunction"
    )


if __name__ == "__main__":
    main()
