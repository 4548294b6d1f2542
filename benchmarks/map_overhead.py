"""Throughput of a SafeMapFunction that reads a resource, beside a plain MapFunction that reads an attribute."""

import argparse
import io
import tempfile
from pathlib import Path

import cloudpickle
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


def rate(function: MapFunction, count: int, watch: harness.Stopwatch) -> float:
    def timed(n: int) -> int:
        if n == 0:
            watch.start()
        elif n == count - 1:
            watch.stop()
        return n

    env, stream = harness.numbers(count)
    stream.map(timed, Types.LONG()).map(function, Types.BOOLEAN())
    env.execute()
    return count / watch.seconds()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--records", type=int, default=500_000)
    parser.add_argument("--runs", type=int, default=9)
    args = parser.parse_args()
    cloudpickle.register_pickle_by_value(harness)
    kinds = [("SafeMapFunction", Safe), ("MapFunction", Plain)]
    rates: dict[str, list[float]] = {name: [] for name, _ in kinds}
    with tempfile.TemporaryDirectory() as folder:
        watch = harness.Stopwatch(Path(folder))
        rate(Plain(), args.records, watch)  # warms the JVM up
        for run in range(args.runs):
            for name, kind in kinds[:: 1 if run % 2 else -1]:
                rates[name].append(rate(kind(), args.records, watch))
    harness.print_rates(f"{args.records:,} records, {args.runs} runs, records/s", rates, "SafeMapFunction")


if __name__ == "__main__":
    main()
