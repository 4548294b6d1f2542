"""Resources for the official MongoDB and Elasticsearch clients."""

import re
from functools import partial
from typing import Any

from safeflink._errors import SafeflinkError, describe, redact, require
from safeflink._lifecycle.resource import Resource

_MONGO_FORM = "mongodb://user:***@host:27017"
_ELASTICSEARCH_FORM = "https://host:9200"


def mongo_client(uri: str, *, shared: bool = False, check: bool = True, **options: Any) -> Any:
    """A resource that is a ``pymongo.MongoClient`` while its function is open.

    Args:
        uri: A MongoDB connection string.
        shared: Keep one client per process.
        check: Ping the server at open. If that fails, the client is closed and the open fails.
        **options: Passed to ``MongoClient``.
    """
    if uri is None or uri == "":  # the driver would take localhost for None
        raise SafeflinkError(f"The MongoDB address is {uri!r}: give one such as {_MONGO_FORM}.")
    return Resource(partial(_mongo, uri, options), None, shared, partial(_ping_mongo, uri) if check else None)


def elasticsearch_client(
    url: str | list[str], *, shared: bool = False, check: bool = True, **options: Any
) -> Any:
    """A resource that is an ``elasticsearch.Elasticsearch`` while its function is open.

    Args:
        url: A node's address, or a list of them.
        shared: Keep one client per process.
        check: Call the server at open. If that fails, the client is closed and the open fails.
        **options: Passed to ``Elasticsearch``, such as ``api_key``, ``basic_auth`` or ``ca_certs``.
    """
    nodes = url if isinstance(url, list | tuple) else [url]
    if (not url and "cloud_id" not in options) or any(isinstance(n, str) and "://" not in n for n in nodes):
        raise SafeflinkError(
            f"The Elasticsearch address {_shown(url)!r} lacks http:// or https://: write it as {_ELASTICSEARCH_FORM}."
        )
    ping = partial(_ping_elasticsearch, url) if check else None
    return Resource(partial(_elasticsearch, url, options), None, shared, ping)


def _mongo(uri: str, options: dict[str, Any]) -> Any:
    pymongo = require("pymongo", "mongodb")
    try:
        return pymongo.MongoClient(uri, **options)
    except (ValueError, pymongo.errors.ConfigurationError) as error:
        raise _bad_address("MongoDB", uri, error, _MONGO_FORM) from None


def _elasticsearch(url: str | list[str], options: dict[str, Any]) -> Any:
    elasticsearch = require("elasticsearch", "elasticsearch")
    try:
        return elasticsearch.Elasticsearch(url, **options)
    except ValueError as error:
        raise _bad_address("Elasticsearch", url, error, _ELASTICSEARCH_FORM) from None


def _shown(address: object) -> str:
    """``address`` without its log-in, even if it is too far from a URL for ``redact`` to find one."""
    if isinstance(address, list | tuple):
        return ", ".join(map(_shown, address))
    return redact(re.sub(r"(?s)^([\w+]+://)?.*@", r"\1***@", str(address)))


def _bad_address(server: str, address: object, error: Exception, form: str) -> SafeflinkError:
    shown = _shown(address)
    # A parser quotes the piece that it stumbled on, which may be a piece of the password.
    cause = type(error).__name__ if "***" in shown else describe(error)
    return SafeflinkError(
        f"No {server} client can be made for {shown} ({cause}): check the options, and write the address "
        f"as {form}, with any password percent-encoded."
    )


def _ping_mongo(uri: str, client: Any) -> None:
    from pymongo.errors import PyMongoError

    try:
        client.admin.command("ping")
    except PyMongoError as error:
        raise _no_answer("MongoDB", uri, error) from None


def _ping_elasticsearch(url: str | list[str], client: Any) -> None:
    from elasticsearch import ApiError, TransportError

    try:
        # 403 is a user without the monitor privilege and 410 a serverless project: both were let in.
        client.options(ignore_status=(403, 410)).cluster.health(local=True)
    except (ApiError, TransportError) as error:
        raise _no_answer("Elasticsearch", url, error) from None


def _no_answer(server: str, address: object, error: Exception) -> SafeflinkError:
    return SafeflinkError(
        f"{server} at {_shown(address)} cannot be used ({describe(error)}): "
        "check that it is up, and the address and credentials."
    )
