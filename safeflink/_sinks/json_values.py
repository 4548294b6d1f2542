"""Python and BSON values as JSON: strictly for a search index, and at any cost for dead letters."""

import base64
import dataclasses
import datetime
import decimal
import json
import math
import uuid
from collections.abc import Mapping
from typing import Any

from safeflink._errors import describe
from safeflink._sinks.documents import Unwritable, field_at_fault


def strict_json(document: Any) -> bytes:
    """``document`` as one line of JSON, or ``Unwritable`` with the field that JSON cannot hold."""
    try:
        return _encode(document)
    except (TypeError, ValueError, OverflowError, RecursionError) as error:
        field = field_at_fault(document, _encode)
        raise Unwritable(f"the field {field!r} cannot be stored as JSON: {describe(error)}") from None


def any_json(value: Any) -> bytes:
    """``value`` as one line of ASCII JSON. What JSON has no type for is tagged, as in ``{"$bytes": ...}``."""
    return json.dumps(_tagged(value, ()), separators=(",", ":")).encode()


def _plain(value: Any) -> Any:
    """The JSON form, exact, of a value that ``json`` does not know."""
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    if isinstance(value, decimal.Decimal):
        if not value.is_finite():
            raise ValueError(f"{value} is not a JSON number")
        return str(value)  # as a number it would pass through a double
    if isinstance(value, uuid.UUID | datetime.timedelta):
        return str(value)
    if isinstance(value, bytes | bytearray):
        return base64.b64encode(value).decode()
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, set | frozenset):
        return sorted(value, key=repr)
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    library = type(value).__module__.partition(".")[0]
    if library == "bson":
        return _plain_bson(value)
    if library == "numpy":
        return value.tolist()
    if library == "pyflink" and hasattr(value, "as_dict"):
        return value.as_dict() if hasattr(value, "_fields") else list(value)
    raise TypeError(f"JSON has no form for a {type(value).__name__}")


def _plain_bson(value: Any) -> Any:
    import bson.json_util

    if isinstance(value, bson.ObjectId):
        return str(value)
    if isinstance(value, bson.Decimal128):
        return _plain(value.to_decimal())
    if isinstance(value, bson.DatetimeMS):
        return int(value)  # a date field takes no year beyond 9999 as text, but any as epoch milliseconds
    return bson.json_util.default(value)


_ENCODER = json.JSONEncoder(
    default=_plain, allow_nan=False, ensure_ascii=False, check_circular=False, separators=(",", ":")
)


def _encode(document: Any) -> bytes:
    return _ENCODER.encode(document).encode()


def _tagged(value: Any, parents: tuple[int, ...]) -> Any:
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, float):
        return value if math.isfinite(value) else {"$float": repr(value)}
    if isinstance(value, bytes | bytearray):
        return {"$bytes": _plain(value)}
    if id(value) in parents or len(parents) > 200:
        return {"$repr": f"<{type(value).__name__} within itself, or nested too deep>"}
    parents = (*parents, id(value))
    if isinstance(value, list | tuple):
        return [_tagged(part, parents) for part in value]
    if isinstance(value, dict):
        if all(isinstance(name, str) for name in value):
            return {name: _tagged(part, parents) for name, part in value.items()}
        return {"$pairs": _tagged(list(value.items()), parents)}
    try:
        return _tagged(_plain(value), parents)
    except (TypeError, ValueError):
        return {"$repr": repr(value)}
