"""A small valid call of every public callable, and invalid values to substitute into it."""

import inspect
from functools import cache

import numpy as np

import pullback as pb


def step_linear(x, u):
    return x / 2 + np.sum(u)


@cache
def build_valid_calls():
    """Return {name: (function, valid arguments)}. Paths are relative to the working directory."""
    u = pb.trajectory(pb.catalog.henon(), 400, rng=0).astype(np.float32).astype(float)
    x, network = u[:, 0].copy(), pb.ESN.random(3, 2, norm=0.5, bias_scale=0.5, rng=0)
    W, W_in = np.eye(3) / 2, np.ones((3, 2))
    model, predictor = pb.train(network, u), pb.train(network, u, targets=x)
    sequences = pb.Sequences.random(300, past=5, future=5, rng=0)
    radii = 2.0 ** np.arange(-6, 1)
    curve, driven = pb.correlation_sum(u, radii), {"system": network, "u": u}
    sweep_arguments = {"inputs": u, "vary": {"leak": [1.0]}, "measures": ["echo_state"], "jobs": 1}
    functions = {
        "ESN": {"W": W, "W_in": W_in},
        "Flow": {"rhs": step_linear, "states": 2, "dt": 0.1, "inputs": 2},
        "Layers": {"cell": "tanh", "W": W[None], "W_in": [W_in]},
        "Map": {"step": step_linear, "states": 2, "inputs": 2},
        "Readout": {"W_out": W, "bias": np.ones(3)},
        "ClosedLoop": {"network": network, "readout": model.readout, "anchors": model.anchors},
        "Sequences": {"values": sequences.values},
        "as_series": {"data": u},
        "box_counts": {"points": u},
        "controllability": {"system": network, "u0": u[0]},
        "correlation_sum": {"points": u, "radii": radii},
        "diagnose": {"series": u, "system": network},
        "dimension_bounds": driven | {"input_exponents": [0.42, -1.62]},
        "echo_state_map": {"system": network, "past": u},
        "fit_scaling": {"curve": curve},
        "from_reservoirpy": {"node": None},
        "from_torch": {"module": None},
        "load": {"path": "net.npz"},
        "load_sweep": {"folder": "study"},
        "periodic_response": {"system": network, "inputs": u[:4]},
        "pullback_fibre": {"system": network, "past": u, "points": 20},
        "read_network": {"path": "net.npz"},
        "read_series": {"path": "u.txt"},
        "reproduce": {"which": "genericity", "quick": True},
        "save": {"model": network, "path": "saved.npz"},
        "sweep": sweep_arguments,
        "threads": {"count": 1},
        "to_reservoirpy": {"system": None},
        "train": {"system": network, "series": u},
        "trajectory": {"system": pb.catalog.henon(), "steps": 5},
        "tune": {"series": u, "units": 4, "budget": 1},
        "write_report": {"diagnosis": pb.diagnose(u, network), "path": "page.html"},
        "write_reproduction": {"result": pb.reproduce("genericity", quick=True), "folder": "paper"},
    }
    for names, arguments in (
        ("drive echo_index echo_state_test lipschitz_constants lyapunov_spectrum", driven),
        ("dimension pointwise_dimensions renyi_spectrum", {"points": u}),
        ("choose_embedding drift_test largest_exponent periodicity", {"series": x}),
        ("series_dimension surrogate surrogate_test", {"series": x}),
    ):
        functions |= dict.fromkeys(names.split(), arguments)
    return {
        **{name: (getattr(pb, name), arguments) for name, arguments in functions.items()},
        **{name: (getattr(pb.catalog, name), {}) for name in pb.catalog.__all__},
        "ESN.random": (pb.ESN.random, {"units": 3, "inputs": 2, "norm": 0.5}),
        "Constants.C": (pb.lipschitz_constants(network).C, {"n": 3, "weight": 0.9}),
        "Forecaster.band": (model.band, {"history": u, "steps": 5}),
        "Forecaster.forecast": (model.forecast, {"history": u, "steps": 5}),
        "Forecaster.lyapunov_spectrum": (model.lyapunov_spectrum, {"steps": 200}),
        "Predictor.predict": (predictor.predict, {"u": u}),
        "Sequences.at": (sequences.at, {"n": 0}),
        "Sequences.dimension": (sequences.dimension, {"weight": 0.5}),
        "Sequences.distance": (sequences.distance, {"other": sequences, "weight": 0.5}),
        "Sequences.of_period": (pb.Sequences.of_period, {"count": 3, "period": 4}),
        "Sequences.orbits": (pb.Sequences.orbits, {"source": u, "count": 3, "past": 4}),
        "Sequences.random": (pb.Sequences.random, {"count": 3, "past": 4}),
        "Sequences.shift": (sequences.shift, {"n": 1}),
        "Spectrum.per_time": (pb.lyapunov_spectrum(network, u).per_time, {"dt": 0.1}),
    }


def write_input_files():
    """Write the files that the calls read to the working directory."""
    pb.save(build_valid_calls()["save"][1]["model"], "net.npz")
    np.savetxt("u.txt", build_valid_calls()["drive"][1]["u"])
    pb.sweep(**build_valid_calls()["sweep"][1], out="study")


def get_parameter_names(function):
    signature = inspect.signature(function).parameters.values()
    return [parameter.name for parameter in signature if parameter.kind != parameter.VAR_KEYWORD]


INVALID_VALUES = [
    *(None, True, "", "text", b"text", object(), {}, {"key": 1}, 1j, step_linear),
    *(0, -1, 1, 0.5, 10**12, 10**400, 1e308, 1e-320, np.nan, np.inf),
    *([], [[]], [1, 2], [[1, 2], [3]], ["a", "b"], [None], (0, 0)),
    *(np.ones(shape) for shape in ((), (0, 2), (400, 0), (1, 2), (2, 400), (2, 2, 2, 2))),
    *(np.full((400, 2), value) for value in (0.0, np.nan, -np.inf, 1j, "a")),
    *(np.sin(np.arange(800.0) ** 2).reshape(400, 2) * size for size in (1e308, 1e-320)),
    np.arange(400).astype("datetime64[s]"),
]
