"""``BatchSink``: what a user subclasses, and how one batch is retried and its rejects set aside."""

import abc
import datetime
import inspect
import logging
import math
import random
import threading
from collections import Counter
from collections.abc import Callable
from typing import Any

from safeflink._errors import SafeflinkError, describe_with_line, redact
from safeflink._lifecycle.function import Lifecycle
from safeflink._lifecycle.scope import Scope

_log = logging.getLogger("safeflink")

_MISTAKES = (
    SafeflinkError,
    ArithmeticError,
    AssertionError,
    AttributeError,
    ImportError,
    LookupError,
    NameError,
    NotImplementedError,
    TypeError,
    ValueError,
)

# Each option's type, least value and greatest value.
_OPTIONS: dict[str, tuple[Any, float, float]] = {
    "batch_size": (int, 1, 2**31 - 1),
    "batch_bytes": (int, 1, 2**30),
    "max_delay": (int | float, 0.001, 86_400),
    "max_retries": (int, 0, math.inf),
    "backoff": (int | float, 0, 86_400),
    "max_backoff": (int | float, 0, 86_400),
    "close_timeout": (int | float, 0.001, 86_400),
}


def dead_letter(record: Any, reason: str, sink: str) -> dict[str, Any]:
    """What a dead-letter sink receives. Users store this shape, so keys may be added but never changed."""
    now = datetime.datetime.now(datetime.timezone.utc).isoformat(timespec="milliseconds")
    return {"record": record, "reason": redact(str(reason)), "sink": sink, "time": now}


class BatchSink(Lifecycle, abc.ABC):
    """A sink that writes each record at least once. Subclass it, define ``write``, attach it with ``write_to``.

    It may hold resources and define ``open`` and ``close``, like a ``Safe...`` function. ``open`` and
    ``write`` run on one thread. Each option is a keyword argument, or a class attribute of the subclass.

    Attributes:
        batch_size: The most records in a batch.
        batch_bytes: The most bytes in a batch, as Flink serializes them. A larger record goes alone.
        max_delay: The most seconds that a record waits for its batch to fill.
        max_retries: How often a failing write is repeated before the job fails.
        backoff: The most seconds before the first retry. It doubles with each, up to ``max_backoff``.
        dead_letters: The sink that takes rejected records. Without one, a rejected record fails the job.
    """

    batch_size: int = 1000
    batch_bytes: int = 4 * 2**20
    max_delay: float = 0.5
    max_retries: int = 10
    backoff: float = 0.2
    max_backoff: float = 10.0
    dead_letters: "BatchSink | None" = None

    _safe_rejected: list[dict[str, Any]] | None = None  # a list while Flink, not a test, is calling write
    _safe_stopped: threading.Event | None = None
    _safe_counts: Counter[str]

    def __init__(self, *, dead_letters: "BatchSink | None" = None, **options: float) -> None:
        if unknown := options.keys() - _OPTIONS.keys():
            raise SafeflinkError(
                f"{type(self).__name__} has no option {min(unknown)!r}: the options are {', '.join(_OPTIONS)} "
                "and dead_letters."
            )
        vars(self).update(options)
        if dead_letters is not None:
            self.dead_letters = dead_letters
        self._safe_check_options()

    def open(self, runtime_context: Any) -> None:
        """Called once an attempt, after the resources are open and before the first batch."""

    def close(self) -> None:
        """Called once an attempt, before the resources are closed. Nothing is left to flush."""

    @abc.abstractmethod
    def write(self, batch: list[Any]) -> None:
        """Store every record of ``batch`` durably, or ``reject`` it. If this raises, the batch is retried whole."""

    def reject(self, record: Any, reason: str) -> None:
        """In ``write``: set aside a record that can never be written."""
        letter = dead_letter(record, reason, type(self).__name__)
        if self._safe_rejected is None:
            self._safe_set_aside([letter])
        else:
            self._safe_rejected.append(letter)

    def is_retriable(self, error: Exception) -> bool:
        """Whether ``write`` may succeed if called again. By default, unless the error is a mistake in code."""
        return not isinstance(error, _MISTAKES)

    def _safe_attach(
        self, stream: Any, *, uid: str | None, name: str | None, parallelism: int | None
    ) -> None:
        from safeflink._sinks.attach import attach_batch_sink

        attach_batch_sink(stream, self, uid, name, parallelism)

    def _safe_order_key(self) -> Callable[[Any], str] | None:
        """If records must stay in order for each id, a function that gives a record's."""
        return None

    def _safe_check_options(self) -> None:
        name = type(self).__name__
        for option, (kind, least, most) in _OPTIONS.items():
            value = getattr(self, option)
            if isinstance(value, bool) or not isinstance(value, kind) or not least <= value <= most:
                number = "a whole number" if kind is int else "a number of seconds"
                raise SafeflinkError(f"{name}'s {option} is {value!r}: give {number} from {least} to {most}.")
        lazy = inspect.iscoroutinefunction, inspect.isgeneratorfunction, inspect.isasyncgenfunction
        if any(is_lazy(self.write) for is_lazy in lazy):
            raise self._safe_deferred()
        if not isinstance(self.dead_letters, BatchSink | None):
            raise SafeflinkError(
                f"{name}'s dead_letters is a {type(self.dead_letters).__name__}: give a sink, "
                "such as JsonLinesSink('dead-letters.jsonl')."
            )

    def _safe_prepare(self, scope: Scope, context: Any) -> None:
        self._safe_counts = Counter()
        self._safe_stopped = threading.Event()
        if self.dead_letters is not None:
            scope.push(f"{scope.name}.dead_letters", self.dead_letters.close, inline=True)
            self.dead_letters.open(context)
        scope.push(scope.name, self._safe_stop_retrying, inline=True)

    def _safe_stop_retrying(self) -> None:
        if self._safe_stopped is not None:
            self._safe_stopped.set()
        if self.dead_letters is not None:
            self.dead_letters._safe_stop_retrying()

    def _safe_deliver(self, batch: list[Any]) -> None:
        """Return only when each record of ``batch`` is in the target or in the dead-letter sink."""
        failures = 0
        while True:
            rejected = self._safe_rejected = []  # a failed try's rejects are rejected again by the next
            try:
                self._safe_write(batch.copy())
                break
            except Exception as error:
                if not self.is_retriable(error):
                    raise
                failures += 1
                cause = describe_with_line(error)
            finally:
                self._safe_rejected = None
            self._safe_back_off(failures, cause)
        if rejected:
            self._safe_set_aside(rejected)
        self._safe_counts["records"] += len(batch) - len(rejected)

    def _safe_write(self, batch: list[Any]) -> None:
        write: Callable[[list[Any]], object] = self.write
        result = write(batch)
        if inspect.isawaitable(result) or inspect.isgenerator(result) or inspect.isasyncgen(result):
            raise self._safe_deferred()

    def _safe_deferred(self) -> SafeflinkError:
        return SafeflinkError(
            f"{type(self).__name__}.write would return before it has written: make it a plain def with no "
            "yield, and use a blocking client or asyncio.run() in it."
        )

    def _safe_back_off(self, failures: int, cause: str) -> None:
        """Wait before the next try, or give up after too many ``failures`` in a row."""
        name = type(self).__name__
        if failures > self.max_retries:
            raise SafeflinkError(
                f"{name} gave up after {failures} tries ({cause}): bring the target back, or raise max_retries. "
                "Flink replays the unwritten records from the last checkpoint."
            )
        delay = min(self.backoff * 2 ** min(failures - 1, 40), self.max_backoff) * random.uniform(0.5, 1)
        _log.warning("%s will retry in %.1f s: %s", name, delay, cause)
        if self._safe_stopped is None or self._safe_stopped.wait(delay):
            raise SafeflinkError(f"{name} is closed, so it does not retry ({cause}).")
        self._safe_counts["retries"] += 1

    def _safe_set_aside(self, letters: list[dict[str, Any]]) -> None:
        if self.dead_letters is None:
            record = redact(repr(letters[0]["record"]))
            raise SafeflinkError(
                f"{type(self).__name__} cannot write the record {record[:300]}{'...' * (len(record) > 300)}: "
                f"{letters[0]['reason']}. Give it dead_letters= to set such records aside and go on."
            )
        self.dead_letters._safe_deliver(letters)
        self._safe_counts["dead_letters"] += len(letters)
