"""``rounds.py ROUNDS JOB...``: submits the jobs again and again, checks their output, and cancels them.

The test puts the orders example's files beside it.
"""

import importlib
import os
import sys
import threading
import time
import uuid

import cloudpickle
import job as orders_job
import pymongo
import sample
import sink_job
from pyflink.datastream import MapFunction, StreamExecutionEnvironment

from safeflink import production_defaults, read_kafka

SERVERS = os.environ["KAFKA_SERVERS"]


class Leaky(MapFunction):
    def open(self, context):
        threading.Thread(target=lambda _: threading.Event().wait(), args=[context], daemon=True).start()

    def map(self, message):
        return message


# Each adds its pipeline to env, and returns the check of its output.


def orders(env, topic):
    made = sample.make(20)
    sample.send(SERVERS, topic, made.messages)
    # As a new run of its script would. PyFlink's types cannot be pickled again once a job has used them.
    importlib.reload(orders_job).build(env, SERVERS, topic)

    def check():
        totals = [total for _, total in sample.read(SERVERS, f"{topic}-totals", made.changes)]
        assert (len(totals), totals[-1]["total"]) == (made.changes, str(made.total))

    return check


def sink(env, topic):
    sample.send(SERVERS, topic, [(b"%d" % n, b"1") for n in range(50)])
    sink_job.build(env, SERVERS, topic)

    def check():
        with pymongo.MongoClient(os.environ["MONGODB_URI"]) as client:
            stored, deadline = client.cluster[topic], time.monotonic() + 90
            while stored.count_documents({}) < 50 and time.monotonic() < deadline:
                time.sleep(0.1)
            assert set(stored.distinct("_id")) == {f"{n}:1" for n in range(50)}

    return check


def leaky(env, topic):
    read_kafka(env, SERVERS, topic, uid="leaky").map(Leaky())
    return sink(env, topic)


def submit(name):
    topic = f"{name}-{uuid.uuid4().hex}"
    sample.create_topics(SERVERS, topic)
    env = StreamExecutionEnvironment.get_execution_environment()
    production_defaults(env)
    check = {"orders": orders, "sink": sink, "leaky": leaky}[name](env, topic)
    return env.execute_async(topic), check


def one_round(names):
    for client, check in [submit(name) for name in names]:
        check()
        client.cancel().result()
        while client.get_job_status().result().name != "CANCELED":
            time.sleep(0.1)


if __name__ == "__main__":
    # As when each is the script itself.
    cloudpickle.register_pickle_by_value(orders_job)
    cloudpickle.register_pickle_by_value(sink_job)
    for _ in range(int(sys.argv[1])):
        one_round(sys.argv[2:])
