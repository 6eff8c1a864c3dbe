"""All squared Euclidean distances between two small point sets."""

from collections.abc import Iterator

import numpy as np

from ..._core.validation import Floats
from ..compile import compile_kernel
from ..simd.lanes import LANES, pad_to_lanes, store_lanes
from .leaf_distances import EUCLIDEAN, as_columns, compute_distances

BLOCK_SIZE = 2**16  # distances per block, which fit in the cache


def iterate_distance_blocks(points: Floats, others: Floats) -> Iterator[tuple[int, Floats]]:
    """Yield (first row, distances) for blocks of `points`.

    Rows are padded with infinities, and the array is reused between blocks.
    """
    points, columns = np.require(points, requirements=["C", "W"]), as_columns(others)
    distances = np.empty((1 + BLOCK_SIZE // len(others), pad_to_lanes(len(others))))
    for first in range(0, len(points), len(distances)):
        block = points[first : first + len(distances)]
        _fill_distances(block, columns, distances)
        yield first, distances[: len(block)]


@compile_kernel
def _fill_distances(points: Floats, columns: Floats, distances: Floats) -> None:
    width = distances.shape[1]
    for j in range(0, width, LANES):
        for row in range(len(points)):
            lanes = compute_distances(columns, points, row, EUCLIDEAN, j)
            store_lanes(distances, row * width + j, lanes)
