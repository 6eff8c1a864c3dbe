"""Probe signals for checking an import against its source, and isolation of the source."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from .._core.validation import Floats

# Small amplitudes expose thresholds and noise, and large ones expose clamps.
AMPLITUDES = np.array([0.01, 0.3, 1.0, 3.0, 30.0, 1000.0])
STEP_COUNT = 128


def generate_probes(
    step_count: int, input_count: int, region: Floats, is_unbounded: Any
) -> tuple[Floats, Floats]:
    """Return inputs (time, run, input) and initial states (run, state), the same on every call.

    States are uniform in `region`, and scaled in the coordinates where `is_unbounded` holds.
    """
    rng = np.random.default_rng(0)
    input_scales = np.tile(AMPLITUDES, 2)[:, None]
    state_scales = np.concatenate([AMPLITUDES, AMPLITUDES[::-1]])[:, None]
    inputs = input_scales * rng.normal(size=(step_count, len(input_scales), input_count))
    states = rng.uniform(*region, size=(len(state_scales), region.shape[1]))
    return inputs, states * np.where(is_unbounded, state_scales, np.minimum(state_scales, 1))


@contextmanager
def preserve_attributes(objects: Iterable[object]) -> Iterator[None]:
    """Restore each object's attributes on exit, and the items of those that are containers."""
    namespaces = [vars(instance) for instance in objects]
    attributes = [value for namespace in namespaces for value in namespace.values()]
    containers = [value for value in attributes if isinstance(value, dict | list | set)]
    snapshots: list[tuple[Any, Any]] = [
        (container, dict(container) if isinstance(container, dict) else list(container))
        for container in (*containers, *namespaces)
    ]
    try:
        yield
    finally:
        for container, items in snapshots:
            if isinstance(container, list):
                container[:] = items
            elif isinstance(container, set):
                container.intersection_update(items)
                container.update(items)
            else:
                for key in container.keys() - items.keys():
                    del container[key]
                for key, value in items.items():
                    if key not in container or container[key] is not value:
                        container[key] = value
