"""Concatenate recordings, as the trajectories of one."""

import math
from collections.abc import Sequence

import numpy as np

from .._core.errors import InputError
from .._core.formatting import format_list, quote_names
from .options import COLUMN_OPTION
from .recording import Recording

STEP_TOLERANCE = 1e-3  # relative; steps measured from rounded timestamps differ a little


def concatenate_recordings(parts: Sequence[Recording]) -> Recording:
    """Columns are matched by name, and the time steps must agree."""
    if not parts:
        raise InputError("path must name at least one file, not an empty list")
    if len(parts) == 1:
        return parts[0]
    labelled = [(part.source or f"trajectory {k}", part) for k, part in enumerate(parts, 1)]
    first_label, first = labelled[0]
    values, starts, row_count = [], list[int](), 0
    for label, part in labelled:
        order: slice | list[int] = slice(None)
        if part.names != first.names:
            if not sorted(part.names) == sorted(set(first.names)) == sorted(first.names):
                raise InputError(
                    f"{first_label} has {quote_names(first.names)}, but {label} has "
                    f"{quote_names(part.names)}. Trajectories must have the same columns"
                    + f": choose them with {COLUMN_OPTION}"
                    * bool(part.source)
                )
            order = [part.names.index(name) for name in first.names]
        is_same_step = math.isclose(part.dt or 0, first.dt or 0, rel_tol=STEP_TOLERANCE)
        if not (part.uneven_time or first.uneven_time or is_same_step):
            steps = [f"dt = {x.dt:g}" if x.dt else "no time column" for x in (first, part)]
            raise InputError(
                f"{first_label} has {steps[0]}, but {label} has {steps[1]}. Trajectories must "
                "share one time step: see --dt and --resample (dt=, resample= in Python)"
            )
        values.append(part.values[:, order])
        starts += [row_count + start for start in part.starts]
        row_count += len(part.values)
    shared = [note for note in first.notes if all(note in part.notes for part in parts)]
    own = [f"{label}: {note}" for label, p in labelled for note in p.notes if note not in shared]
    uneven = next((f"{label}: {p.uneven_time}" for label, p in labelled if p.uneven_time), None)
    return Recording(
        np.ascontiguousarray(np.concatenate(values)),
        first.names,
        dt=None if uneven else first.dt,
        notes=(*shared, *own),
        source=format_list([part.source for part in parts if part.source], max_items=3),
        uneven_time=uneven,
        starts=tuple(starts),
        dated=all(part.dated for part in parts),
        has_names=first.has_names,
        trend=None if part.trend is None else part.trend[:, order],
    )
