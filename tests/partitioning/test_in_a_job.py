from collections import defaultdict

import pytest
from pyflink.common import Types
from pyflink.datastream import KeyedProcessFunction, MapFunction
from pyflink.datastream.state import ValueStateDescriptor

from safeflink import SafeflinkError, SafeHashPartitioner, key_by, partition_for
from tests.support.flink import numbers
from tests.support.journal import Journal

pytestmark = pytest.mark.flink

ORDERS = ["polygenelubricants", *(f"order-{n}" for n in range(6))]


class Note(MapFunction):
    def __init__(self, journal):
        self.journal = journal

    def open(self, context):
        self.place = context.get_attempt_number(), context.get_index_of_this_subtask()

    def map(self, event):
        self.journal.add([*event, *self.place])


def test_an_orders_events_stay_in_one_subtask_and_in_order_through_a_restart(flink):
    hashed, spread = Journal(flink.folder / "hashed"), Journal(flink.folder / "spread")
    env = flink.env(parallelism=3, checkpoint_ms=200)
    events = numbers(env, per_second=200).map(lambda n: (ORDERS[n % 7], n // 7)).set_parallelism(1)
    events.partition_custom(SafeHashPartitioner(), lambda event: event[0]).map(Note(hashed))
    events.rebalance().map(Note(spread))
    job = flink.start(env)
    job.until(lambda: len(hashed.read()) > 100, "events")
    job.await_checkpoint()
    job.fail_task()
    job.until(
        lambda: sum(attempt > 0 for _, _, attempt, _ in hashed.read()) > 200, "events after the restart"
    )
    job.await_checkpoint()  # Flink refuses a savepoint until every task runs
    job.stop_with_savepoint()

    runs = defaultdict(list)
    for order, step, attempt, subtask in hashed.read():
        assert subtask == partition_for(order, 3)
        runs[order, min(attempt, 1)].append(step)
    for order in ORDERS:
        before, after = runs[order, 0], runs[order, 1]
        assert before == list(range(len(before)))
        assert after == list(range(after[0], after[-1] + 1))
        assert after[0] <= len(before)
    assert len({subtask for order, _, _, subtask in spread.read() if order == ORDERS[0]}) > 1


class Count(KeyedProcessFunction):
    def open(self, context):
        self.count = context.get_state(ValueStateDescriptor("count", Types.LONG()))

    def process_element(self, value, ctx):
        self.count.update((self.count.value() or 0) + 1)
        yield self.count.value()


def equal_keys(n):
    """Always ("ab", "ab"), but pickle writes a repeated object differently from an equal one."""
    word = "".join(["a", "b"])
    return (word, word) if n % 2 else (word, "".join(["a", "b"]))


def test_equal_keys_meet_where_pickled_keys_part(flink):
    typed, pickled = Journal(flink.folder / "typed"), Journal(flink.folder / "pickled")
    env = flink.env("thread", parallelism=2)
    stream = numbers(env, 10)
    key_by(stream, equal_keys, Types.TUPLE([Types.STRING(), Types.STRING()])).process(Count()).map(typed.add)
    stream.key_by(equal_keys).process(Count()).map(pickled.add)
    flink.run(env)
    assert max(typed.read()) == 10
    assert max(pickled.read()) == 5


def test_key_by_refuses_a_pickled_or_a_wrong_key(flink):
    env = flink.env("thread", restarts=0)
    stream = numbers(env, 1)
    with pytest.raises(SafeflinkError, match="name the type of each part"):
        key_by(stream, equal_keys, Types.ROW([Types.STRING(), Types.PICKLED_BYTE_ARRAY()]))
    key_by(stream, lambda n: n).process(Count())
    with pytest.raises(RuntimeError, match=r"key_type=Types.LONG"):
        flink.run(env)
