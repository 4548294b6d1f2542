"""The change event that sources emit and sinks apply."""

from dataclasses import dataclass
from typing import Any, Literal


@dataclass(frozen=True, slots=True)
class Change:
    """One change to a document or a row.

    Attributes:
        operation: ``"snapshot"`` (read at start-up), ``"insert"``, ``"update"``, ``"replace"`` or
            ``"delete"``. All but a delete carry the whole document.
        key: MongoDB's ``_id``, or the primary key: its value for one column, a dict for several.
        document: The document after the change; ``None`` for a delete.
        position: Where the source's log holds the change; ``None`` where it has no place there.
    """

    operation: Literal["snapshot", "insert", "update", "replace", "delete"]
    key: Any
    document: dict[str, Any] | None = None
    position: Any = None
