"""``rounds.py JOB ROUNDS``: submits a job again and again, checks its output, and cancels it.

The test puts the orders example's ``sample.py`` beside it.
"""

import os
import sys
import threading
import time
import uuid

import cloudpickle
import pymongo
import sample
import sink_job
from pyflink.datastream import MapFunction, StreamExecutionEnvironment

from safeflink import production_defaults, read_kafka

SERVERS = os.environ["KAFKA_SERVERS"]


class Leaky(MapFunction):
    def open(self, context):
        threading.Thread(target=threading.Event().wait, daemon=True).start()

    def map(self, message):
        return message


def sink(env, topic):
    sample.send(SERVERS, topic, [(b"%d" % n, b"1") for n in range(50)])
    sink_job.build(env, SERVERS, topic)
    yield
    with pymongo.MongoClient(os.environ["MONGODB_URI"]) as client:
        stored, deadline = client.cluster[topic], time.monotonic() + 40
        while stored.count_documents({}) < 50 and time.monotonic() < deadline:
            time.sleep(0.1)
        assert set(stored.distinct("_id")) == {f"{n}:1" for n in range(50)}


def leaky(env, topic):
    read_kafka(env, SERVERS, topic, uid="leaky").map(Leaky())
    yield from sink(env, topic)


def one_round(pipeline):
    topic = f"round-{uuid.uuid4().hex}"
    sample.create_topics(SERVERS, topic)
    env = StreamExecutionEnvironment.get_execution_environment()
    production_defaults(env)
    for _ in pipeline(env, topic):
        client = env.execute_async(topic)
    client.cancel().result()
    while client.get_job_status().result().name != "CANCELED":
        time.sleep(0.1)


if __name__ == "__main__":
    # As when it is the script itself.
    cloudpickle.register_pickle_by_value(sink_job)
    for _ in range(int(sys.argv[2])):
        one_round({"sink": sink, "leaky": leaky}[sys.argv[1]])
