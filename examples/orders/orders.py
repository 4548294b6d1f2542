"""The rules of an order, in plain Python. Change these to make the job yours.

A message's key is the order's id. Its value is one of these, where ``placed_at`` is the same for all
events of an order:

    {"type": "placed", "placed_at": "2026-05-01T09:30:00Z", "amount": "19.99", "address": "1 High St"}
    {"type": "address_changed", "placed_at": "...", "version": 1, "address": "2 Low Rd"}
    {"type": "cancelled", "placed_at": "..."}
"""

import json
import re
from dataclasses import dataclass, replace
from datetime import datetime
from decimal import Decimal
from typing import Any

MAX_AMOUNT = 10**10
MAX_TEXT = 1000


class BadEvent(Exception):
    """A message that goes to the dead-letter topic, with this reason."""


@dataclass(frozen=True)
class Event:
    """A well-formed message. What its type does not carry keeps the default."""

    type: str
    placed_at: datetime
    cents: int | None = None
    address: str | None = None
    version: int = 0


@dataclass(frozen=True)
class Order:
    """What is known of an order. Its events give the same result in any order, however often each comes."""

    cents: int | None = None
    address: str | None = None
    address_version: int = -1
    cancelled: bool = False

    @property
    def sales(self) -> int:
        """The cents that this order adds to the total."""
        return 0 if self.cancelled else self.cents or 0

    def after(self, event: Event) -> "Order":
        """The order with ``event`` applied."""
        order = self
        if event.type == "cancelled":
            return replace(order, cancelled=True)
        if event.type == "placed":
            if order.cents not in (None, event.cents):
                raise BadEvent(f"amount: the order was already placed for {money(order.cents)}")
            order = replace(order, cents=event.cents)
        if event.version > order.address_version:
            order = replace(order, address=event.address, address_version=event.version)
        return order


def money(cents: int) -> str:
    """``1999`` as ``"19.99"``."""
    return str(Decimal(cents).scaleb(-2))


def parse(key: bytes | None, value: bytes | None) -> Event:
    """The event in a Kafka message, or ``BadEvent``."""
    if not key:
        raise BadEvent("key: missing; it must be the order's id")
    order_id = _text("key", _decode("key", key, "utf-8"))
    if value is None:
        raise BadEvent("value: null (a tombstone); send a cancelled event to cancel an order")
    fields = _json_object(_decode("value", value, "utf-8-sig"))
    if str(fields.get("order_id", order_id)) != order_id:
        raise BadEvent("order_id: differs from the message's key")
    kind, placed_at = fields.get("type"), _time(fields.get("placed_at"))
    if kind == "cancelled":
        return Event(kind, placed_at)
    if kind == "placed":
        return Event(kind, placed_at, _cents(fields.get("amount")), _text("address", fields.get("address")))
    if kind == "address_changed":
        version = fields.get("version")
        if type(version) is not int or version < 1:
            raise BadEvent("version: must be a whole number, 1 for the first change of address")
        return Event(kind, placed_at, None, _text("address", fields.get("address")), version)
    raise BadEvent("type: must be placed, address_changed or cancelled")


def _decode(field: str, raw: bytes, encoding: str) -> str:
    try:
        return raw.decode(encoding)
    except UnicodeDecodeError:
        raise BadEvent(f"{field}: not UTF-8") from None


def _json_object(text: str) -> dict[str, Any]:
    try:
        fields = json.loads(text, parse_float=Decimal)  # money never passes through a float
    except (ValueError, ArithmeticError, RecursionError) as error:
        raise BadEvent(f"value: not JSON ({error})") from None
    if not isinstance(fields, dict):
        raise BadEvent("value: not a JSON object")
    return fields


def _text(field: str, value: Any) -> str:
    if not isinstance(value, str) or not 0 < len(value) <= MAX_TEXT:
        raise BadEvent(f"{field}: must be text of 1 to {MAX_TEXT} characters")
    return value


def _time(value: Any) -> datetime:
    try:
        # Python 3.10 reads neither "Z" nor a fraction of any length.
        time = datetime.fromisoformat(re.sub(r"\.\d+", "", value).replace("Z", "+00:00"))
        if time.tzinfo is not None:
            return time
    except (TypeError, ValueError):
        pass
    raise BadEvent("placed_at: must be a time with its zone, such as 2026-05-01T09:30:00Z")


def _cents(value: Any) -> int:
    try:
        amount = Decimal(str(value))
        if 0 <= amount < MAX_AMOUNT and amount == round(amount, 2):
            return int(amount * 100)
    except ArithmeticError:  # not a number, or NaN
        pass
    raise BadEvent(f"amount: must be a number of whole cents, such as 19.99, from 0 to below {MAX_AMOUNT:,}")
