"""The base class of results, and their conversion to strict JSON."""

import dataclasses
import math
from typing import Any

import numpy as np

# The first keys of every JSON document.
JSON_HEADER: dict[str, Any] = {"schema": 1, "generator": "pullback"}

# Metadata for a dataclass field that is too large for `to_dict`.
NOT_IN_JSON = {"bulk": True}


class Result:
    """Base class of the frozen dataclasses that analyses return."""

    def to_dict(self) -> dict[str, Any]:
        """Return the fields as strict JSON data, with None for non-finite numbers."""
        fields = dataclasses.fields(self)  # type: ignore[arg-type]
        names = [field.name for field in fields if field.metadata != NOT_IN_JSON]
        return {name: to_json_data(getattr(self, name)) for name in names}

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {self}>"


def to_json_data(value: Any) -> Any:
    """Convert `value` recursively to strict JSON data."""
    if isinstance(value, Result):
        return value.to_dict()
    if isinstance(value, np.ndarray | np.generic):
        return to_json_data(value.tolist())
    if isinstance(value, dict):
        return {key: to_json_data(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [to_json_data(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return value
