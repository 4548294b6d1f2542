"""Child processes as resources."""

import gzip
import multiprocessing
import signal
import subprocess
import sys
import time

import psutil
import pytest

from safeflink import resource
from tests.lifecycle.test_by_hand import Identity

DEAF = "import signal, time; signal.signal(signal.SIGTERM, signal.SIG_IGN); print(flush=True); time.sleep(60)"


@pytest.mark.parametrize(
    ("code", "ended_by"), [(DEAF.replace("SIG_IGN", "SIG_DFL"), signal.SIGTERM), (DEAF, signal.SIGKILL)]
)
def test_a_child_that_would_run_on_is_ended(code, ended_by):
    function = Identity(
        child=resource(lambda: subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE))
    )
    function.open(None)
    child = function.child
    child.stdout.readline()
    function.close()
    assert (child.returncode, child.stdout.closed) == (-ended_by, True)


def test_a_filter_writes_out_what_it_holds(tmp_path):
    function = Identity()
    function.open(None)
    with (tmp_path / "out.gz").open("wb") as out:
        function.own(subprocess.Popen(["gzip"], stdin=subprocess.PIPE, stdout=out)).stdin.write(b"kept")
    function.close()
    assert gzip.decompress((tmp_path / "out.gz").read_bytes()) == b"kept"


def test_a_multiprocessing_child_is_ended_which_its_own_close_refuses():
    function = Identity()
    function.open(None)
    child = function.own(multiprocessing.get_context("fork").Process(target=time.sleep, args=[60]))
    child.start()
    pid = child.pid
    with pytest.raises(ValueError, match="still running"):
        child.close()
    function.close()
    assert not psutil.pid_exists(pid)


def test_a_subclass_that_knows_how_to_close_is_left_to_it():
    class Polite(subprocess.Popen):
        def shutdown(self):
            self.send_signal(signal.SIGUSR1)
            self.wait()

    function = Identity()
    function.open(None)
    child = function.own(Polite(["sleep", "60"]))
    function.close()
    assert child.returncode == -signal.SIGUSR1
