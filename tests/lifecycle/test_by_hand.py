"""Functions opened and closed as in a user's unit test, without Flink."""

import asyncio
import contextlib
import inspect
import sqlite3
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import cloudpickle
import pytest
from pyflink.datastream import MapFunction

import safeflink
from safeflink import SafeAggregateFunction, SafeAsyncFunction, SafeflinkError, SafeMapFunction, resource


class Part:
    def __init__(self, log, name, on_close=None):
        self.log, self.name, self.on_close = log, name, on_close
        log.append(f"open {name}")

    def close(self):
        self.log.append(f"close {self.name}")
        if self.on_close:
            self.on_close()


class Identity(SafeMapFunction):
    def __init__(self, **attributes):
        vars(self).update(attributes)

    def map(self, value):
        return value


def fail():
    raise RuntimeError("mongodb://me:hunter2@db failed")


def worker_copy(function):
    return cloudpickle.loads(cloudpickle.dumps(function))


@pytest.mark.parametrize(
    "name", [n for n in safeflink.__all__ if n.startswith("Safe") and n.endswith("Function")]
)
def test_each_kind_opens_in_order_and_closes_in_reverse_once(name):
    log = []
    base = getattr(safeflink, name)
    assert name.removeprefix("Safe") in [kind.__name__ for kind in base.__mro__]

    def open_(self, context):
        self.own(Part(log, "owned"))

    members = dict.fromkeys(base.__abstractmethods__, lambda *_: None)
    members |= {"a": resource(lambda: Part(log, "a")), "b": resource(lambda: Part(log, "b"))}
    function = type("F", (base,), members | {"open": open_, "close": lambda self: log.append("close()")})()
    assert log == []
    function.open(None)
    assert vars(function)["a"].name == "a"
    function.close()
    function.close()
    assert log == ["open a", "open b", "open owned", "close()", "close owned", "close b", "close a"]


def test_super_calls_and_mixins_do_not_open_twice():
    log = []

    class Mixin:
        def open(self, runtime_context):
            log.append("mixin")

    class Parent(Mixin, Identity):
        a = resource(lambda: Part(log, "a"))

    class Child(Parent):
        def open(self, runtime_context):
            super().open(runtime_context)

        def close(self):
            super().close()
            log.append(f"still {self.a.name}")

    function = Child()
    function.open(runtime_context=None)
    function.close()
    assert log == ["open a", "mixin", "still a", "close a"]


def test_a_failing_factory_closes_what_came_before():
    log = []
    function = Identity(a=resource(lambda: Part(log, "a")), b=resource(fail))
    with pytest.raises(RuntimeError):
        function.open(None)
    function.close()
    assert log == ["open a", "close a"]


def test_closing_goes_on_past_an_error_and_a_hang_and_names_both(caplog):
    log, release = [], threading.Event()
    function = Identity(
        first=resource(lambda: Part(log, "first")),
        hangs=resource(lambda: Part(log, "hangs", release.wait)),
        raises=resource(lambda: Part(log, "raises", fail)),
        close_timeout=0.2,
    )
    function.open(None)
    function.close()
    assert "safeflink-close-Identity.hangs" in [thread.name for thread in threading.enumerate()]
    release.set()
    assert log[3:] == ["close raises", "close hangs", "close first"]
    assert "Identity.hangs did not close" in caplog.text
    assert "Identity.raises failed to close" in caplog.text
    assert "hunter2" not in caplog.text


def test_how_each_sort_of_object_is_closed():
    log = []

    @contextlib.contextmanager
    def managed():
        yield "entered"
        log.append("exited")

    class Awaited:
        async def close(self):
            await asyncio.sleep(0)
            log.append("awaited")

    function = Identity(
        database=resource(lambda: sqlite3.connect(":memory:")),
        pool=resource(lambda: ThreadPoolExecutor(1)),
        managed=resource(managed),
        awaited=resource(Awaited),
        custom=resource(lambda: "text", close=log.append),
    )
    function.open(None)
    database, pool = function.database, function.pool
    assert function.managed == "entered"
    function.close()
    assert log == ["text", "awaited", "exited"]
    with pytest.raises(sqlite3.ProgrammingError, match="closed database"):
        database.execute("select 1")
    with pytest.raises(RuntimeError, match="after shutdown"):
        pool.submit(print)


def test_a_shared_resource_is_one_per_process_and_opens_again():
    function = Identity(
        pool=resource(lambda: ThreadPoolExecutor(1), shared=True), own=resource(ThreadPoolExecutor)
    )
    first, second = worker_copy(function), worker_copy(function)
    first.open(None)
    second.open(None)
    pool = first.pool
    assert second.pool is pool
    assert second.own is not first.own
    first.close()
    assert pool.submit(int, "1").result() == 1
    second.close()
    with pytest.raises(RuntimeError, match="after shutdown"):
        pool.submit(print)
    first.open(None)
    assert first.pool.submit(int, "2").result() == 2
    first.close()


def test_an_open_function_pickles_as_its_descriptions():
    function = Identity(size=2)
    function.pool = resource(lambda: ThreadPoolExecutor(function.size))
    function.open(None)
    copy = worker_copy(function)
    copy.open(None)
    assert copy.pool is not function.pool
    copy.close()
    function.close()


def test_a_live_client_in_init_or_in_the_class_is_named():
    class InClass(Identity):
        client = threading.Lock()

    in_init = Identity(client=threading.Lock())
    in_init.callback = in_init.map
    for function in (in_init, InClass()):
        with pytest.raises(SafeflinkError, match=r"\.client cannot be sent .*resource\(lambda"):
            cloudpickle.dumps(function.map)


def test_mistakes_get_a_message_with_the_fix():
    class Plain(MapFunction):
        pool = resource(ThreadPoolExecutor)

        def map(self, value):
            return self.pool

    class Closed(Identity):
        pool = resource(ThreadPoolExecutor)

    for mistake, message in [
        (lambda: resource(threading.Lock()), r"resource\(lambda"),
        (lambda: Plain().map(1), "derive it from"),
        (lambda: Closed().pool, r"Closed.pool is not open"),
        (lambda: Identity(pool=resource(ThreadPoolExecutor)).pool.submit, r"call open\(None\) first"),
        (lambda: Closed().own([]), r"in open\(\)"),
        (lambda: Identity(table=resource(dict)).open(None), r"Identity.table is a dict.*pass close="),
    ]:
        with pytest.raises(SafeflinkError, match=message):
            mistake()


def test_an_aggregate_opens_on_first_use():
    log = []

    class Count(SafeAggregateFunction):
        create_accumulator = get_result = merge = None

        def __init__(self):
            self.part = resource(lambda: Part(log, "a"))

        def add(self, value, accumulator):
            return accumulator + self.part.name

    function = Count()
    assert function.add(1, function.add(1, "")) == "aa"
    function.close()
    assert log == ["open a", "close a"]


@pytest.mark.parametrize("shared", [False, True])
def test_an_async_resource_is_made_used_and_closed_on_one_loop(shared):
    loops = []

    class Client:
        def __init__(self):
            loops.append(asyncio.get_running_loop())

        async def close(self):
            loops.append(asyncio.get_running_loop())

    class Lookup(SafeAsyncFunction):
        client = resource(Client, shared=shared)

        async def async_invoke(self, value):
            loops.append(asyncio.get_running_loop())
            return [value]

    function, neighbour = Lookup(), Lookup()
    assert inspect.iscoroutinefunction(function.async_invoke)
    if shared:
        neighbour.open(None)
    function.open(None)
    neighbour.close()
    assert asyncio.run(function.async_invoke(1)) == [1]
    function.close()
    assert len(loops) == 3
    assert len(set(loops)) == 1
    assert loops[0].is_closed()


def test_what_is_open_at_exit_is_closed():
    script = """
from safeflink import SafeMapFunction, resource
class F(SafeMapFunction):
    part = resource(lambda: "closed at exit", close=print)
    map = None
F().open(None)
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "closed at exit\n"


def test_an_awaitable_pool_is_awaited():
    class Pool:
        ready = False

        def __await__(self):
            self.ready = True
            return asyncio.sleep(0, self).__await__()

        async def close(self):
            self.ready = False

    class Lookup(SafeAsyncFunction):
        pool = resource(Pool)

        async def async_invoke(self, value):
            return [self.pool.ready]

    function = Lookup()
    function.open(None)
    pool = function.pool
    assert asyncio.run(function.async_invoke(1)) == [True]
    function.close()
    assert not pool.ready


def test_a_misplaced_resource_and_a_factory_that_wants_self_get_the_fix():
    function = Identity(clients=[resource(dict)])
    function.open(None)
    for use in (lambda client: client.shop, lambda client: client["shop"]):
        with pytest.raises(SafeflinkError, match="as an attribute, set on the class or in __init__"):
            use(function.clients[0])
    function.close()
    with pytest.raises(SafeflinkError, match=r"no argument.*in __init__"):
        resource(lambda self: self)


def test_a_failed_close_names_its_line(caplog):
    function = Identity(part=resource(lambda: Part([], "part", fail)))
    function.open(None)
    function.close()
    assert f"at {__file__}:{fail.__code__.co_firstlineno + 1})" in caplog.text
