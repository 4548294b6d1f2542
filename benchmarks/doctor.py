"""Time and peak memory of ``safeflink doctor`` on large logs, beside grep.

    python benchmarks/doctor.py [--megabytes 1000] [--logs quiet crash-loop ...]

Each log is written to a temporary folder, read from the page cache by both programs, and deleted.
grep only counts matching lines: it is the floor for one pass over the file, and diagnoses nothing.
"""

import argparse
import itertools
import json
import os
import random
import string
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

FRAMES = "".join(
    f"\tat org.apache.flink.streaming.runtime.tasks.StreamTask.step{depth}(StreamTask.java:{depth + 500}) "
    "~[flink-dist-2.2.1.jar:2.2.1]\n"
    for depth in range(15)
)
LAST_FAILURE = f"java.lang.OutOfMemoryError: unable to create native thread\n{FRAMES}"


def record(number: int, level: str, message: str) -> str:
    """A line in Flink's default layout."""
    clock = f"{number // 3600 % 24:02}:{number // 60 % 60:02}:{number % 60:02},{number % 997:03}"
    return f"2025-03-01 {clock} {level:5} org.apache.flink.runtime.executiongraph.ExecutionGraph [] - {message}\n"


def checkpoints(number: int, count: int) -> str:
    """Lines of a healthy job."""
    message = "Completed checkpoint {} for job 5e1f77aa90c3 (20481 bytes, checkpointDuration=31 ms)."
    return "".join(record(number + each, "INFO", message.format(number + each)) for each in range(count))


def crash(number: int, key: str) -> str:
    """A Python function's failure, its echo, and the restart."""
    task = f"Map (1/2)#{number} ({number * 7919:032x}) switched from RUNNING to FAILED with failure cause:"
    return (
        record(number, "WARN", task)
        + f"java.lang.RuntimeException: Failed to close remote bundle\n{FRAMES}"
        + f"Caused by: java.lang.RuntimeException: Error received from SDK harness for instruction {number}: "
        + 'Traceback (most recent call last):\n  File "/srv/shop/job.py", line 12, in map\n'
        + f"    return prices[order.item]\nKeyError: '{key}'\n\n{FRAMES}"
        + record(number, "WARN", "Error cleaning up servers")
        + f"java.lang.InterruptedException: null\n{FRAMES}"
        + record(number, "INFO", "Job shop (5e1f77aa90c3) switched from state RUNNING to RESTARTING.")
        + checkpoints(number, 8)
    )


def quiet(number: int) -> str:
    """One failure in 20,000 lines."""
    return checkpoints(number, 20_000) + crash(number, "tea")


def new_record_each_time(number: int) -> str:
    """No two failures have the same message."""
    return crash(number, "".join(random.Random(number).choices(string.ascii_lowercase, k=12)))


def as_kubectl(text: str) -> str:
    """What ``kubectl logs --prefix --timestamps`` prints."""
    return "".join(
        f"[pod/shop-tm-1/flink] 2025-03-01T10:00:00.123456789Z {line}\n" for line in text.splitlines()
    )


def as_docker_json(text: str) -> str:
    """What Docker's json-file driver stores."""
    rest = {"stream": "stdout", "time": "2025-03-01T10:00:00.123456789Z"}
    records = ({"log": line, **rest} for line in text.splitlines(keepends=True))
    return "".join(json.dumps(each, separators=(",", ":")) + "\n" for each in records)


LOGS: dict[str, tuple[Callable[[int], str], Callable[[str], str]]] = {
    "quiet": (quiet, str),
    "crash-loop": (lambda number: crash(number, "tea"), str),
    "varied-crash-loop": (new_record_each_time, str),
    "kubectl": (quiet, as_kubectl),
    "docker-json": (quiet, as_docker_json),
}


def pieces(name: str, size: int) -> Iterator[str]:
    """A log of ``size`` bytes whose very last lines hold a failure that must be found."""
    piece, form = LOGS[name]
    for number in itertools.count():
        text = form(piece(number))
        yield text
        size -= len(text)
        if size <= 0:
            break
    yield form(record(0, "ERROR", "Fatal error occurred") + LAST_FAILURE)


def measure(*command: str) -> tuple[float, float, str]:
    """Seconds, peak resident megabytes and output of a command."""
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        output = process.stdout.read()
        usage = os.wait4(process.pid, 0)[2]
    return time.perf_counter() - start, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3), output


def main() -> None:
    """Print a row for each kind of log."""
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--megabytes", type=int, default=1000)
    parser.add_argument("--logs", nargs="+", choices=list(LOGS), default=list(LOGS))
    args = parser.parse_args()
    print(f"{'log':20}{'restarts':>10}{'doctor s':>10}{'doctor MB':>11}{'grep s':>8}")
    for name in args.logs:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "taskmanager.log")
            with path.open("w") as file:
                file.writelines(pieces(name, args.megabytes * 1_000_000))
            grep_seconds, _, _ = measure("grep", "-cE", "Exception|Error|FAILED", str(path))
            seconds, megabytes, output = measure(
                sys.executable, "-m", "safeflink", "doctor", "--json", str(path)
            )
        report = json.loads(output)
        found = sorted(finding["rule"] for finding in report["findings"])
        if found != ["native-thread-oom", "unknown"]:
            sys.exit(f"Wrong findings for {name}: {found}")
        print(
            f"{name:20}{report['restarts']:>10,}{seconds:>10.1f}{megabytes:>11.0f}{grep_seconds:>8.1f}",
            flush=True,
        )


if __name__ == "__main__":
    main()
