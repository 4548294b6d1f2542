"""Closers for child processes, which their own ``close`` or ``with`` block would leave running."""

import contextlib
import subprocess
from collections.abc import Callable
from functools import partial
from multiprocessing.process import BaseProcess
from typing import Any

# Together they stay under the default close_timeout.
_SECONDS_TO_FINISH = 6
_SECONDS_TO_OBEY = 2


def child_closer(live: Any, own: Callable[[], object] | None) -> Callable[[], None] | None:
    """What ends ``live`` if it is a child process, unless its ``own`` closer is a subclass's."""
    if isinstance(live, subprocess.Popen) and own is None:
        return partial(_end_popen, live)
    if isinstance(live, BaseProcess) and type(live).close is BaseProcess.close:
        return partial(_end_process, live)
    return None


def _end_popen(child: "subprocess.Popen[Any]") -> None:
    with child:
        if child.stdin:  # the end of its input lets a filter such as gzip write out what it holds
            with contextlib.suppress(BrokenPipeError):
                child.stdin.close()
            with contextlib.suppress(subprocess.TimeoutExpired):
                child.wait(_SECONDS_TO_FINISH)
        child.terminate()
        with contextlib.suppress(subprocess.TimeoutExpired):
            child.wait(_SECONDS_TO_OBEY)
        child.kill()


def _end_process(child: BaseProcess) -> None:
    if child.is_alive():
        child.terminate()
        child.join(_SECONDS_TO_OBEY)
        child.kill()
        child.join()
    child.close()
