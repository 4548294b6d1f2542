"""Both sinks on real servers through each fault: no record lost, no client left behind.

The control is the usual function that buffers and flushes in close(), through the same steps.
"""

import contextlib
import threading
import time
from urllib.parse import urlsplit

import psutil
import pymongo
import pytest
from elasticsearch import Elasticsearch, helpers
from pyflink.datastream import MapFunction

from safeflink import ElasticsearchSink, MongoSink, write_to
from tests.sinks.support import failing_writes, too_many_requests
from tests.support.flink import numbers, wait_until
from tests.support.journal import Journal

pytestmark = pytest.mark.flink


class Naive(MapFunction):
    def __init__(self, mongodb, elasticsearch, name):
        self.urls, self.name = (mongodb, elasticsearch), name

    def open(self, context):
        self.mongo, self.search = pymongo.MongoClient(self.urls[0]), Elasticsearch(self.urls[1])
        self.buffer = []

    def map(self, record):
        self.buffer.append(record)
        if len(self.buffer) == 500:
            self.flush()

    def flush(self):
        self.mongo.sinks[self.name].bulk_write([pymongo.ReplaceOne(r, r, upsert=True) for r in self.buffer])
        helpers.bulk(self.search, ({"_index": self.name, **record} for record in self.buffer))
        self.buffer = []

    def close(self):
        self.flush()
        self.mongo.close()
        self.search.close()


class Trial:
    def __init__(self, flink, mongodb, elasticsearch, name, naive=False):
        self.flink, self.servers, self.name, self.naive = flink, (mongodb, elasticsearch), name, naive
        self.seen = Journal(flink.folder / "seen")
        self.poison = flink.folder / "poison"

    def start(self, mode):
        settings = {"execution.checkpointing.externalized-checkpoint-retention": "RETAIN_ON_CANCELLATION"}
        if kept := list(self.flink.folder.glob("checkpoints/*/chk-*/_metadata")):
            settings["execution.state-recovery.path"] = max(
                kept, key=lambda path: path.stat().st_mtime
            ).as_uri()
        env = self.flink.env(mode, checkpoint_ms=300, settings=settings)
        seen, poison = self.seen, self.poison

        def document(n):
            with contextlib.suppress(FileNotFoundError):
                poison.unlink()
                raise RuntimeError("poisoned")
            seen.add(n)
            return {"_id": str(n), "n": n}

        stream = numbers(env, per_second=100).map(document)
        mongodb, elasticsearch = (server.url for server in self.servers)
        if self.naive:
            stream.map(Naive(mongodb, elasticsearch, self.name))
        else:
            # Short time-outs, so that a paused server is given up on and tried again within the test.
            patience = {"max_delay": 0.1, "max_retries": 100, "max_backoff": 1}
            quick = {"socketTimeoutMS": 1000, "serverSelectionTimeoutMS": 1000}
            write_to(
                stream, MongoSink(mongodb, "sinks", self.name, client_options=quick, **patience), uid="mongo"
            )
            quick = {"request_timeout": 1}
            write_to(
                stream,
                ElasticsearchSink(elasticsearch, self.name, client_options=quick, **patience),
                uid="es",
            )
        self.job = self.flink.start(env)
        self.settle()

    def settle(self):
        """Wait for new records and a checkpoint over them; return all that the checkpoint covers."""
        highest = max(self.seen.read(), default=0)
        self.job.until(lambda: max(self.seen.read(), default=0) > highest + 20, "more records", 90)
        covered = set(range(max(self.seen.read()) + 1))
        self.job.await_checkpoint()
        return covered

    def lost(self, expected):
        with self.clients() as (mongo, search):
            search.options(ignore_status=400).indices.create(index=self.name)
            search.indices.refresh(index=self.name)
            in_search = {hit["_source"]["n"] for hit in helpers.scan(search, index=self.name)}
            return expected - {d["n"] for d in mongo.sinks[self.name].find()}, expected - in_search

    @contextlib.contextmanager
    def clients(self):
        with pymongo.MongoClient(self.servers[0].url) as mongo, Elasticsearch(self.servers[1].url) as search:
            yield mongo, search

    def held(self):
        """Client threads in this process, and connections to the servers from it and from workers."""
        ports = {urlsplit(server.url).port for server in self.servers}
        connections = 0
        for process in [psutil.Process(), *workers()]:
            with contextlib.suppress(psutil.Error):
                connections += sum(bool(c.raddr) and c.raddr.port in ports for c in process.net_connections())
        return sum(t.name.startswith(("pymongo", "safeflink")) for t in threading.enumerate()), connections

    @contextlib.contextmanager
    def restarting(self):
        before = self.job.checkpoints().getNumberOfRestoredCheckpoints()
        yield
        self.job.until(lambda: self.job.checkpoints().getNumberOfRestoredCheckpoints() > before, "a restart")

    def exception(self):
        with self.restarting():
            self.poison.touch()

    def servers_down_and_back(self):
        for server in self.servers:
            server.stop()
        for server in self.servers:
            server.start()

    def servers_paused(self):
        for server in self.servers:
            server.pause()
            time.sleep(2.5)
            server.resume()
            self.settle()

    def too_many_requests(self):
        with self.clients() as (mongo, search):
            for overload in (too_many_requests(search, self.name), failing_writes(mongo, errorCode=462)):
                with overload:
                    time.sleep(1.5)
                self.settle()

    def cancel_and_restore(self):
        self.job.cancel()
        self.start("loopback")

    def worker_killed(self):
        with self.restarting():
            for worker in workers():
                worker.kill()


def workers():
    """The Python workers of this process's own JVM."""
    found = []
    for process in psutil.Process().children(recursive=True):
        with contextlib.suppress(psutil.Error):
            if process.cmdline()[1:3] == ["-m", "pyflink.fn_execution.beam.beam_boot"]:
                found.append(process)
    return found


def within(held, limit):
    return all(count <= most for count, most in zip(held, limit, strict=True))


def test_nothing_is_lost_or_leaked(flink, mongodb, elasticsearch, name):
    trial = Trial(flink, mongodb, elasticsearch, name)
    idle = trial.held()
    trial.start("loopback")  # the mode in which a leak stays in sight
    time.sleep(1)
    running = trial.held()
    assert all(now > before for now, before in zip(running, idle, strict=True))
    # A backlog makes each sink start its two senders and a second connection. A client that leaked at each
    # fault would pass that by the second; one that leaked once shows at the end.
    running = running[0] + 4, running[1] + 2

    for fault in (
        trial.exception,
        trial.servers_down_and_back,
        trial.servers_paused,
        trial.too_many_requests,
        trial.cancel_and_restore,
    ):
        fault()
        assert trial.lost(trial.settle()) == (set(), set()), fault.__name__
        wait_until(lambda: within(trial.held(), running), f"no leak after {fault.__name__}", 15)

    trial.job.cancel()
    trial.start("process")
    trial.worker_killed()
    trial.settle()
    trial.job.stop_with_savepoint()
    assert trial.lost(set(range(max(trial.seen.read()) + 1))) == (set(), set())
    wait_until(lambda: within(trial.held(), idle) and not workers(), "nothing left after the job", 15)


def test_the_usual_buffer_loses_records(flink, mongodb, elasticsearch, name):
    trial = Trial(flink, mongodb, elasticsearch, name, naive=True)
    trial.start("process")
    trial.worker_killed()
    covered = trial.settle()
    trial.job.until(
        lambda: trial.lost(covered)[1] < covered, "a flush"
    )  # lost() must be able to find records
    in_mongo, in_search = trial.lost(covered)
    assert 20 < len(in_mongo) < len(covered)
    assert 20 < len(in_search) < len(covered)
