"""The geometry workloads, as a user of each peer would write them. Missing peers are skipped.

Each entry is a function of the data and its maximum row count, since several peers need quadratic
time or memory.
"""

import warnings
from functools import partial
from importlib import import_module
from importlib.util import find_spec

import numpy as np
from scipy.spatial import KDTree

MODULES = {"scikit-learn": "sklearn", "scikit-dimension": "skdim", "SciPy": "scipy"}
NEIGHBOURS = 100


def bind_available_peers(peers, data, *arguments):
    """Return the installed peers that accept `data`, as calls for `compare_with_peers`."""
    return {
        name: partial(_call_without_warnings, call, data, *arguments)
        for name, (call, max_rows) in peers.items()
        if len(data) <= max_rows and find_spec(MODULES.get(name, name))
    }


def _call_without_warnings(call, *arguments):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return call(*arguments)


def _import_tsdynamics():
    return import_module("tsdynamics.analysis")


def _count_pairs_scipy(points, radii):
    tree = KDTree(points)
    return (tree.count_neighbors(tree, radii) - len(points)) // 2


def _count_pairs_sklearn(points, radii):
    tree = import_module("sklearn.neighbors").KDTree(points)
    return (tree.two_point_correlation(points, radii, dualtree=True) - len(points)) // 2


def _count_pairs_tsdynamics(points, radii):
    _, sums = _import_tsdynamics().correlation_sum(points, radii, theiler=0)
    return np.rint(sums * (len(points) * (len(points) - 1) // 2))


def _estimate_pointwise_scipy(points):
    distances = KDTree(points).query(points, NEIGHBOURS + 1, workers=-1)[0][:, 1:]
    return np.median((NEIGHBOURS - 2) / np.log(distances[:, -1:] / distances).sum(axis=1))


def _estimate_pointwise_skdim(points):
    estimator = import_module("skdim.id").MLE()
    return np.median(estimator.fit(points, n_neighbors=NEIGHBOURS).dimension_pw_)


def _estimate_series_tsdynamics(x):
    analysis = _import_tsdynamics()
    return float(analysis.correlation_dimension(analysis.embed(x)))


def _wrap_tsdynamics(name, max_rows, **options):
    return {
        "tsdynamics": (
            lambda data: float(getattr(_import_tsdynamics(), name)(data, **options)),
            max_rows,
        )
    }


PAIRS = {
    "SciPy": (_count_pairs_scipy, 100_000),
    "scikit-learn": (_count_pairs_sklearn, 100_000),
    "tsdynamics": (_count_pairs_tsdynamics, 100_000),
}
CORRELATION = _wrap_tsdynamics("correlation_dimension", 20_000)
FIXED_MASS = _wrap_tsdynamics("fixed_mass_dimension", 20_000)
BOX = _wrap_tsdynamics("box_counting_dimension", 200_000)
RENYI = _wrap_tsdynamics("generalized_dimension", 20_000, q=2)
SPECTRUM = {
    "tsdynamics": (lambda x: float(_import_tsdynamics().dimension_spectrum(x, range(6))[2]), 20_000)
}
POINTWISE = {
    "SciPy": (_estimate_pointwise_scipy, 200_000),
    "scikit-dimension": (_estimate_pointwise_skdim, 20_000),
}
SERIES = {
    "tsdynamics": (_estimate_series_tsdynamics, 20_000),
    "nolds": (lambda x: import_module("nolds").corr_dim(x, 4, lag=3, fit="poly"), 2000),
}
EXPONENT = {
    **_wrap_tsdynamics("lyapunov_from_data", 20_000, method="rosenstein"),
    "nolds": (lambda x: import_module("nolds").lyap_r(x, fit="poly"), 2000),
}
EMBEDDING = _wrap_tsdynamics("embedding_dimension", 200_000, method="fnn")
