import pytest
from pyflink.datastream import ReduceFunction

from safeflink import SafeReduceFunction, key_by
from tests.support.flink import MODES, numbers
from tests.support.journal import Journal

pytestmark = pytest.mark.flink


def count_and_highest(self, first, second):
    return first[0] + second[0], max(first[1], second[1])


class Safe(SafeReduceFunction):
    reduce = count_and_highest


class Stock(ReduceFunction):
    reduce = count_and_highest


@pytest.mark.parametrize("mode", MODES)
def test_keyed_state_survives_a_restart_and_a_savepoint(flink, mode):
    journals = {kind: Journal(flink.folder / kind.__name__) for kind in (Safe, Stock)}

    def start(**options):
        env = flink.env(mode, checkpoint_ms=200, **options)
        keyed = key_by(numbers(env, per_second=100).map(lambda n: (1, n)), lambda _: "all")
        for kind, journal in journals.items():
            keyed.reduce(kind()).uid(kind.__name__).map(journal.add)
        return flink.start(env)

    def forgotten(job, kind):
        """How many of the numbers so far are missing from the count, once new ones have come through."""
        seen = max((highest for _, highest in journals[kind].read()), default=0)
        job.until(lambda: any(highest > seen + 20 for _, highest in journals[kind].read()), "more numbers")
        count, highest = max(journals[kind].read(), key=lambda result: result[1])
        return highest + 1 - count

    job = start()
    assert (forgotten(job, Safe), forgotten(job, Stock)) == (0, 0)
    job.await_checkpoint()
    job.fail_task()
    job.until(lambda: job.checkpoints().getNumberOfRestoredCheckpoints(), "the restart")
    assert forgotten(job, Safe) == 0
    assert forgotten(job, Stock) > 20

    job = start(settings={"execution.state-recovery.path": job.stop_with_savepoint()})
    assert forgotten(job, Safe) == 0
