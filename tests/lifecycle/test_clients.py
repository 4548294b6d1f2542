import asyncio
import socket
import traceback

import pymongo
import pytest
from elasticsearch import AsyncElasticsearch, Elasticsearch

from safeflink import SafeAsyncFunction, SafeflinkError, elasticsearch_client, mongo_client, resource
from tests.lifecycle.test_by_hand import Identity, worker_copy


@pytest.fixture
def refusing_port():
    with socket.socket() as bound:
        bound.bind(("127.0.0.1", 0))
        yield bound.getsockname()[1]


def test_the_official_clients_open_and_close(mongodb, elasticsearch):
    function = worker_copy(
        Identity(mongo=mongo_client(mongodb.url), search=elasticsearch_client(elasticsearch.url))
    )
    function.open(None)
    mongo = function.mongo
    assert mongo.admin.command("ping")["ok"]
    assert function.search.cluster.health()["number_of_nodes"] == 1
    function.close()
    with pytest.raises(pymongo.errors.InvalidOperation):
        mongo.admin.command("ping")


@pytest.mark.parametrize("client", [pymongo.MongoClient, Elasticsearch])
def test_a_failed_connection_check_closes_the_client(client, refusing_port, monkeypatch):
    closed, close = [], client.close
    monkeypatch.setattr(client, "close", lambda self: closed.append(close(self)))
    address = f"me:hunter2@127.0.0.1:{refusing_port}"
    if client is Elasticsearch:
        description = elasticsearch_client(f"http://{address}")
    else:
        description = mongo_client(f"mongodb://{address}", serverSelectionTimeoutMS=100)
    with pytest.raises(SafeflinkError, match="check that it is up") as failure:
        Identity(client=description).open(None)
    assert len(closed) == 1
    assert "hunter2" not in "".join(traceback.format_exception(failure.value))


@pytest.mark.parametrize("password", ["hun@ter2", "hun/ter2", "hun:ter2"])
def test_a_malformed_address_shows_no_part_of_the_password(password, refusing_port):
    with pytest.raises(SafeflinkError, match="percent-encoded") as failure:
        Identity(client=mongo_client(f"mongodb://me:{password}@127.0.0.1:{refusing_port}")).open(None)
    assert "hun" not in str(failure.value)
    assert "ter2" not in str(failure.value)


@pytest.mark.parametrize(
    ("client", "address"),
    [
        (mongo_client, None),
        (mongo_client, ""),
        (elasticsearch_client, None),
        (elasticsearch_client, ["me:hunter2@search:9200"]),
    ],
)
def test_an_unset_or_bare_address_is_refused_before_the_job_starts(client, address):
    with pytest.raises(SafeflinkError, match=r"address .*://") as failure:
        client(address)
    assert "hunter2" not in str(failure.value)


def test_async_clients_are_closed_on_their_loop(mongodb, elasticsearch, caplog):
    class Lookup(SafeAsyncFunction):
        mongo = resource(lambda: pymongo.AsyncMongoClient(mongodb.url))
        search = resource(lambda: AsyncElasticsearch(elasticsearch.url))

        async def async_invoke(self, value):
            return [(await self.mongo.admin.command("ping"))["ok"], bool(await self.search.cluster.health())]

    function = Lookup()
    function.open(None)
    mongo, (node,) = function.mongo, function.search.transport.node_pool.all()
    assert asyncio.run(function.async_invoke(1)) == [1, True]
    session = node.session
    function.close()
    assert session.closed
    assert mongo._closed
    assert "to close" not in caplog.text
