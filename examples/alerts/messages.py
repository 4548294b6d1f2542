"""What a metric and a rule look like. Nothing here knows Flink."""

import json

LARGEST = 3.4e38  # Elasticsearch maps a JSON number to a 32-bit float
YEAR_10000_MS = 253_402_300_800_000


class BadMessage(Exception):
    """The text says which field is wrong."""


def parse_metric(value: bytes | None, timestamp: int) -> dict:
    fields = _object(value)
    if not 0 <= timestamp < YEAR_10000_MS:
        raise BadMessage("timestamp: must be milliseconds since 1970")
    host, metric = _text(fields, "host"), _text(fields, "metric")
    return {"host": host, "metric": metric, "value": _number(fields, "value"), "time": timestamp}


def parse_rule(key: bytes | None, value: bytes | None) -> tuple[str, dict | None]:
    """The rule's name, and the rule or ``None`` to remove it."""
    name = _text({"key": (key or b"").decode(errors="surrogateescape")}, "key")
    if value is None:
        return name, None
    fields = _object(value)
    limits = {limit: _number(fields, limit) for limit in ("above", "below") if limit in fields}
    if not limits:
        raise BadMessage("above, below: a rule needs one of them")
    return name, {"metric": _text(fields, "metric"), **limits}


def breaches(metric: dict, rule: dict) -> bool:
    value = metric["value"]
    return metric["metric"] == rule["metric"] and not rule.get("below", value) <= value <= rule.get(
        "above", value
    )


def _object(value: bytes | None) -> dict:
    try:
        fields = json.loads(value or b"")
    except (ValueError, RecursionError):
        fields = None
    if not isinstance(fields, dict):
        raise BadMessage("the message is not a JSON object")
    return fields


def _text(fields: dict, name: str) -> str:
    text = fields.get(name)
    if not isinstance(text, str) or not text or not text.isprintable():
        raise BadMessage(f"{name}: must be printable text, and not empty")
    return text


def _number(fields: dict, name: str) -> float:
    number = fields.get(name)
    if isinstance(number, bool) or not isinstance(number, int | float) or not abs(number) <= LARGEST:
        raise BadMessage(f"{name}: must be a finite number")
    return float(number)
