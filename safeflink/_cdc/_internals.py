"""All that the sources and the Hudi sink use of PyFlink's private attributes."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

from pyflink.datastream import DataStream

from safeflink._errors import SafeflinkError
from safeflink._internals import java_stream


def java_env(env: Any) -> Any:
    """The Java object behind a ``StreamExecutionEnvironment``."""
    if not hasattr(env, "_j_stream_execution_environment"):
        raise SafeflinkError(f"env must be a StreamExecutionEnvironment, not {type(env).__name__}.")
    return env._j_stream_execution_environment


class LazyStream(DataStream):
    """A stream whose operator joins the job only when something reads from it."""

    def __init__(self, build: Callable[[], DataStream]) -> None:
        self._build = build

    @cached_property
    def _j_data_stream(self) -> Any:
        return java_stream(self._build())
