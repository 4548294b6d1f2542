import os
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent

os.environ.setdefault("SAFEFLINK_PROVIDER", "native")
# Short-lived JVMs start sooner without the optimising compiler.
os.environ.setdefault("JVM_ARGS", "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC")
# PyFlink runs the `python` on the path, which must be this one even if its environment is not activated.
os.environ["PATH"] = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])
# Workers import the test modules that define the functions they run.
os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")]))


@pytest.fixture
def flink(tmp_path):
    """Starts jobs on this process's JVM, and ends them with the test."""
    from tests.support.flink import Flink

    with Flink(tmp_path) as jobs:
        yield jobs
