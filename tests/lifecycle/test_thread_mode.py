"""What a Safe function keeps thread mode from leaving in the TaskManager."""

import gc
import weakref

import pytest
from pyflink import java_gateway
from pyflink.common import Time, Types
from pyflink.datastream.state import StateTtlConfig, ValueStateDescriptor

from safeflink import SafeKeyedProcessFunction, key_by
from tests.support.journal import Journal

functions = weakref.WeakSet()  # of the JVM's interpreter, where this module outlives a job


def an_hour():
    return StateTtlConfig.new_builder(Time.hours(1)).build()


class Remember(SafeKeyedProcessFunction):
    def __init__(self, journal):
        self.journal = journal

    def open(self, context):
        descriptor = ValueStateDescriptor("last", Types.STRING())
        descriptor.enable_time_to_live(an_hour())
        self.last = context.get_state(descriptor)
        functions.add(self)
        gc.collect()  # now as old as after a long run, so no routine collection will free it

    def process_element(self, value, ctx):
        self.last.update(value)
        self.journal.add([self.last.value(), java_gateway._gateway is not None])


class Count(SafeKeyedProcessFunction):
    def __init__(self, journal):
        self.journal = journal

    def process_element(self, value, ctx):
        self.journal.add(len(functions))


@pytest.mark.flink
def test_a_time_to_live_starts_no_second_jvm_and_an_ended_function_is_freed(flink, tmp_path):
    journal = Journal(tmp_path / "journal")
    for kind in (Remember, Count):
        env = flink.env("thread", restarts=0)
        key_by(env.from_collection(["tea"], Types.STRING()), str).process(kind(journal))
        flink.run(env)
    assert journal.read() == [["tea", False], 0]


def test_control_pyflinks_own_time_to_live_asks_for_a_jvm(monkeypatch):
    monkeypatch.setattr("pyflink.common.time.get_gateway", lambda: pytest.fail("a JVM is started"))
    with pytest.raises(pytest.fail.Exception, match="a JVM is started"):
        an_hour().get_cleanup_strategies().get_rocksdb_compact_filter_cleanup_strategy()
