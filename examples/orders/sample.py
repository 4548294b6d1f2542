"""Made-up orders, with duplicates, early cancels and broken messages among them.

As a script, sends some to the topic "orders" at $KAFKA_SERVERS.
"""

import json
import os
import random
import sys
import time
import uuid
from contextlib import closing
from dataclasses import dataclass, field
from datetime import datetime, timezone
from decimal import Decimal

from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaError, KafkaException, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, NewTopic

Message = tuple[bytes | None, bytes | None]
BROKEN: list[Message] = [
    (b"tombstone", None),
    (None, b'{"type": "cancelled"}'),
    (b"not-json", b"{oops"),
    (b"not-utf-8", b"\xff\xfe\x00"),
    (b"\xff", b"{}"),
]


@dataclass
class Sample:
    """Messages, and what the job must make of them. That is worked out here, without the job's code."""

    messages: list[Message] = field(default_factory=list)
    total: Decimal = Decimal("0.00")
    changes: int = 0
    addresses: dict[str, list[str]] = field(default_factory=dict)


def make(orders: int, seed: int = 0) -> Sample:
    """The events of ``orders`` orders, interleaved, and the broken messages."""
    rng, sample = random.Random(seed), Sample()
    queues = [_story(f"order-{seed}-{number}", rng, sample) for number in range(orders)]
    queues += [[message] for message in BROKEN]
    turns = [queue for queue in queues for _ in queue]
    rng.shuffle(turns)
    sample.messages = [queue.pop(0) for queue in turns]
    return sample


def _story(order_id: str, rng: random.Random, sample: Sample) -> list[Message]:
    amount = Decimal(rng.randrange(1, 50_000)).scaleb(-2)
    addresses = sample.addresses[order_id] = [f"{n + 1} High St" for n in range(rng.randint(1, 4))]
    events = [{"type": "placed", "amount": str(amount), "address": addresses[0]}]
    events += [{"type": "address_changed", "version": n, "address": a} for n, a in enumerate(addresses) if n]
    fate = rng.choices(["kept", "cancelled", "cancelled early"], [7, 2, 1])[0]
    if fate == "kept":
        sample.total += amount
        sample.changes += 1
    elif fate == "cancelled":
        events.append({"type": "cancelled"})
        sample.changes += 2
    else:
        events.insert(0, {"type": "cancelled"})
    events += rng.choices(events, k=rng.randint(0, 2))
    placed_at = datetime.now(timezone.utc).isoformat()
    return [(order_id.encode(), json.dumps({**event, "placed_at": placed_at}).encode()) for event in events]


def create_topics(servers: str, topic: str) -> None:
    """The job's four topics, where they are missing."""
    admin = AdminClient({"bootstrap.servers": servers})
    topics = [NewTopic(topic + suffix, 4) for suffix in ("", "-totals", "-states", "-dead-letters")]
    for created in admin.create_topics(topics, request_timeout=30).values():
        if (error := created.exception()) and error.args[0].code() != KafkaError.TOPIC_ALREADY_EXISTS:
            raise error


def send(servers: str, topic: str, messages: list[Message]) -> None:
    """Produce in order, to the partitions that a Java producer would choose."""
    errors = []
    settings = {"enable.idempotence": True, "partitioner": "murmur2_random", "message.timeout.ms": 30_000}
    with Producer({"bootstrap.servers": servers, "log_level": 3, **settings}) as producer:
        for key, value in messages:
            producer.produce(topic, value, key, on_delivery=lambda error, _: errors.append(error))
        producer.flush()
    if failed := next(filter(None, errors), None):
        raise KafkaException(failed)


def read(servers: str, topic: str, count: int = 0, *, seconds: float = 90, committed: bool = True) -> list:
    """All of a topic as ``(key, decoded JSON)``, once it has ``count`` messages or more."""
    settings = {
        "bootstrap.servers": servers,
        "group.id": uuid.uuid4().hex,
        "enable.auto.commit": False,
        "enable.partition.eof": True,
        "fetch.wait.max.ms": 100,
        "isolation.level": "read_committed" if committed else "read_uncommitted",
    }
    found, deadline = [], time.monotonic() + seconds
    with closing(Consumer(settings)) as consumer:
        unread = set(consumer.list_topics(topic, timeout=30).topics[topic].partitions)
        consumer.assign([TopicPartition(topic, number, OFFSET_BEGINNING) for number in unread])
        while unread or len(found) < count:
            if time.monotonic() > deadline:
                raise TimeoutError(f"{topic} has {len(found)} of {count} messages after {seconds} s")
            if (message := consumer.poll(0.2)) is None:
                continue
            if message.error() is None:
                unread.add(message.partition())
                found.append((message.key().decode(), json.loads(message.value())))
            elif message.error().code() == KafkaError._PARTITION_EOF:
                unread.discard(message.partition())
    return found


def main() -> None:
    """Create the topics and send a hundred orders."""
    servers = os.environ.get("KAFKA_SERVERS") or sys.exit("Set KAFKA_SERVERS to HOST:PORT.")
    create_topics(servers, "orders")
    sample = make(100, seed=time.time_ns())
    send(servers, "orders", sample.messages)
    print(f"Sent {len(sample.messages)} messages, which add {sample.total} to the total in orders-totals.")


if __name__ == "__main__":
    main()
