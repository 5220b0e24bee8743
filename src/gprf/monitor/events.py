"""What a monitor tells."""

import json
from datetime import datetime
from types import SimpleNamespace
from typing import Any


class Event(SimpleNamespace):
    """`type` is "alert" or "trip", and the other attributes are the columns of that table."""

    @property
    def class_(self) -> str | None:
        """A trip's `class`, which Python does not allow after a dot."""
        return getattr(self, "class")

    def to_dict(self) -> dict[str, Any]:
        return dict(vars(self))

    def to_json(self) -> str:
        return to_json(vars(self))


def to_json(value: Any) -> str:
    """One line, with date-times in ISO 8601."""
    return json.dumps(value, default=_as_text)


def _as_text(value: Any) -> str:
    return value.isoformat(timespec="milliseconds") if isinstance(value, datetime) else str(value)
