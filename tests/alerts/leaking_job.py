"""The alerts job as it is often written: a client built on each start and never closed."""

import job
from elasticsearch import Elasticsearch
from pyflink.datastream import MapFunction

from safeflink import JsonLinesSink

# Real leaks have a live reference too, such as a metrics registry or the client's own thread.
CLIENTS = []


class WriteAlert(MapFunction):
    def __init__(self, url, index):
        self.url, self.index = url, index

    def open(self, context):
        self.client = Elasticsearch(self.url)
        self.client.indices.exists(index=self.index)
        CLIENTS.append(self.client)

    def map(self, alert):
        key = job.alert_id(alert)
        stored = self.client.options(ignore_status=404).get(index=self.index, id=key).body.get("_source")
        self.client.index(index=self.index, id=key, document=job.merge(stored, alert))


def build(env, servers, url, name, dead_letters):
    job.detect(env, servers, name, JsonLinesSink(dead_letters)).map(WriteAlert(url, name))
