"""A sweep as plain data: enough to look up its grid points in a store, without its code."""

import hashlib
import json
from dataclasses import asdict, dataclass
from typing import Any

from .grid import Grid, GridPoint, check_grid_size


@dataclass(frozen=True)
class Plan:
    """`settings` hashes everything that affects a result, except the grid point and its input.

    `hashes` has the hash of each input. The field names are keys of the store.
    """

    grid: Grid
    settings: str
    hashes: dict[str, str]
    provenance: dict[str, Any]

    def compute_key(self, point: GridPoint) -> str:
        """Return the key of `point`, which is independent of the rest of the grid."""
        return hash_json([self.settings, self.hashes[point.input], *canonicalise_point(point)])

    def to_record(self) -> dict[str, Any]:
        return {"plan": asdict(self)}

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> Plan:
        grid = Grid(**record["plan"]["grid"])
        check_grid_size({name: len(values) for name, values in grid.axes.items()})
        return cls(**record["plan"] | {"grid": grid})


def canonicalise_point(point: GridPoint) -> list[Any]:
    """Return the parameters and seed, with integer-valued floats as integers: 1.0 hashes as 1."""
    parameters = {
        name: int(value) if isinstance(value, float) and value.is_integer() else value
        for name, value in point.parameters.items()
    }
    return [parameters, point.seed]


def hash_json(data: Any) -> str:
    """Return the first 32 hexadecimal digits of the SHA-256 of `data` as canonical JSON."""
    return hashlib.sha256(json.dumps(data, sort_keys=True).encode()).hexdigest()[:32]
