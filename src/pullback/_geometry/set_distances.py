"""The diameter of a point set, and the Hausdorff distance between two."""

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist, directed_hausdorff

from .._core.validation import Floats
from .._parallel.threads import raise_if_cancelled

BLOCK_ROWS = 256
SEARCH_TOLERANCE = 100.0  # KDTree.query's eps, at which it visits little more than one leaf


def compute_hausdorff_distance(a: Floats, b: Floats) -> float:
    """Return max(dist(a, b), dist(b, a)), where dist(a, b) = max over a of the distance to b."""
    return max(_compute_directed_distance(a, b), _compute_directed_distance(b, a))


def _compute_directed_distance(a: Floats, b: Floats) -> float:
    """Return dist(a, b) exactly, pruning each point whose upper bound is below the maximum so far.

    An approximate tree search gives tight bounds in few dimensions, and matrix products in many.
    """
    bounds = np.asarray(KDTree(b, balanced_tree=False).query(a, eps=SEARCH_TOLERANCE)[0])
    centre, maximum = b.mean(axis=0), 0.0
    for first in range(0, len(b), BLOCK_ROWS):
        raise_if_cancelled()
        index = bounds.argmax()
        bounds[index] = cdist(a[index, None], b).min()
        maximum = max(maximum, float(bounds[index]))
        a, bounds = a[bounds > maximum], bounds[bounds > maximum]
        if not len(a):
            return maximum
        block = b[first : first + BLOCK_ROWS] - centre
        nearest = first + ((a - centre) @ block.T - (block**2).sum(axis=1) / 2).argmax(axis=1)
        bounds = np.minimum(bounds, np.linalg.norm(a - b[nearest], axis=1))
    # Cancellation in the products hides the distances within a tight cluster.
    return max(maximum, directed_hausdorff(a, b)[0])


def compute_diameter(points: Floats) -> float:
    """Return the maximum distance between two points."""
    centred = points - (points.min(axis=0) + points.max(axis=0)) / 2
    radii = np.linalg.norm(centred, axis=1)
    order, scale = np.argsort(-radii), radii.max() or 1
    centred, radii = centred[order] / scale, radii[order] / scale
    # |p - q|^2 as one product. The furthest pair is at least a radius apart, so little cancels.
    ones = np.ones(len(points))
    left = np.column_stack([centred, radii**2, ones])
    right = np.column_stack([-2 * centred, ones, radii**2])
    # A float32 pass, accurate to `error`, selects the rows to recompute in float64.
    left_32, right_32 = left.astype(np.float32), right.astype(np.float32)
    maximum, error = 0.0, 4 * (left.shape[1] + 2) * float(np.finfo(np.float32).eps)
    for first in range(0, len(points), BLOCK_ROWS):
        raise_if_cancelled()
        # By the triangle inequality, |p - q| is at most the sum of the two radii.
        last = np.count_nonzero(radii + radii[first] > maximum)
        if last <= first:
            break
        squares = (left_32[first : first + BLOCK_ROWS] @ right_32[first:last].T).max(axis=1)
        rows = first + np.flatnonzero(squares >= max(maximum**2, squares.max() - error) - error)
        maximum = max(maximum, np.sqrt((left[rows] @ right[first:last].T).max(initial=0)))
    return float(scale * maximum)
