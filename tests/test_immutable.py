"""No assignment, deletion or in-place write can leave a cached value stale."""

import copy
import inspect
import pickle
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
import pytest
from scipy import sparse

import pullback as pb
from pullback._sweep.fingerprint import compute_fingerprint
from pullback._systems.simulation.traits import get_traits

INPUTS = np.random.default_rng(0).normal(size=(600, 1))


def halve_state(x, u):
    return x / 2


@cache
def build_objects():
    network = pb.ESN.random(12, 1, spectral_radius=0.5, bias_scale=1, rng=0)
    wave = np.sin(0.3 * np.arange(500))
    forecaster = pb.train(network, wave, ridge=1e-6)
    assert forecaster.disturbances.size  # Reading these fills the caches.
    assert network.lipschitz
    return {
        "esn": network,
        "sparse esn": pb.ESN.random(60, 1, spectral_radius=3, density=0.1, rng=0),
        "feedback": pb.ESN([[0.5]], [1.0], W_fb=[0.1], W_out=[0.2]),
        "layers": pb.Layers("tanh", np.ones((2, 3, 3)), [np.ones((3, 1)), np.eye(3)], leak=0.5),
        "map": pb.Map(halve_state, states=2),
        "flow": pb.Flow(halve_state, states=2, dt=0.1),
        "catalog": pb.catalog.lorenz(),
        "forecaster": forecaster,
        "closed loop": forecaster.closed_loop,
        "readout": forecaster.readout,
        "predictor": pb.train(network, wave, targets=wave**2, ridge=1e-6),
        "sequences": pb.Sequences.random(3, rng=0),
    }


COPIERS = {
    "original": lambda value: value,
    "copy": copy.copy,
    "deepcopy": copy.deepcopy,
    "pickle 4": lambda value: pickle.loads(pickle.dumps(value, 4)),
    "pickle 5": lambda value: pickle.loads(pickle.dumps(value, 5)),
}


def list_arrays(value):
    if isinstance(value, tuple):
        return [array for item in value for array in list_arrays(item)]
    if sparse.issparse(value):
        return [value.data, value.indices, value.indptr]
    return [value] if isinstance(value, np.ndarray) else []


def check_immutable(instance):
    for name in [*(name for name in dir(instance) if not name.startswith("__")), "new", "_new"]:
        with pytest.raises(AttributeError):
            setattr(instance, name, 0.5)
        with pytest.raises(AttributeError):
            delattr(instance, name)
    for name, value in vars(instance).items():
        for array in [] if name.startswith("_") else list_arrays(value):
            with pytest.raises(ValueError, match="read-only"):
                array[...] = 0
            with pytest.raises(ValueError, match="WRITEABLE"):
                array.flags.writeable = True


@pytest.mark.parametrize("copier", COPIERS)
def test_built_in_objects_and_their_copies_are_immutable(copier):
    for instance in build_objects().values():
        check_immutable(COPIERS[copier](instance))


@pytest.mark.parametrize("name", ["esn", "sparse esn", "layers", "forecaster", "predictor"])
def test_loaded_objects_are_immutable(name, tmp_path):
    pb.save(build_objects()[name], tmp_path / "model.npz")
    check_immutable(pb.load(tmp_path / "model.npz"))


@pytest.mark.parametrize("name", ["norm", "lipschitz", "spectral_radius"])
def test_an_assignment_cannot_certify_an_unstable_network(name):
    network = pb.ESN.random(50, 1, spectral_radius=3, input_scale=0.1, rng=0)
    with pytest.raises(AttributeError, match=f"immutable.*{name}"):
        setattr(network, name, 0.5)
    result = pb.echo_state_test(network, INPUTS)
    assert (result.verdict, result.certified) == ("no", False)


@pytest.mark.filterwarnings("ignore::scipy.sparse.SparseEfficiencyWarning")
@pytest.mark.parametrize("copier", COPIERS)
@pytest.mark.parametrize(
    "mutate",
    [
        lambda W: W.__setitem__((0, 1), 9.0),
        lambda W: W.__setitem__((0, 0), 9.0),
        lambda W: W.__imul__(9),
        lambda W: setattr(W, "data", 9 * W.data),
        lambda W: W.setdiag(9, 1),
        lambda W: W.resize((2, 2)),
    ],
)
def test_sparse_weights_cannot_change(copier, mutate):
    source = sparse.csr_array(np.eye(4) / 2)
    network = COPIERS[copier](pb.ESN(source, np.ones(4)))
    source.data *= 9
    with pytest.raises(ValueError, match="read-only"):
        mutate(network.W)
    np.testing.assert_array_equal(network.W.toarray(), np.eye(4) / 2)
    mutate(network.W.copy())
    network.W.check_format()
    assert pb.ESN(2 * network.W, network.W_in).norm == pytest.approx(1)


def test_parameters_and_regions_cannot_change():
    with pytest.raises(TypeError):
        pb.catalog.lorenz().parameters["rho"] = 1
    with pytest.raises(ValueError, match="read-only"):
        copy.deepcopy(build_objects()["map"]).region[0] = 5


class Linear(pb.System):
    states = inputs = 1
    region = np.array([[-1.0], [1.0]])
    threaded = False
    _lazy = None

    def __init__(self, gain):
        self.gain = gain

    def advance(self, x, u, orbit):
        if self._lazy is None:
            self._lazy = "initialised"
        for step, row in enumerate(u):
            x = orbit[step] = self.gain[0] * x + row

    def linearise(self, x, u):
        orbit = np.empty((len(u), 1, 1))
        self.advance(x[None], u, orbit)
        return orbit[:, 0], pb.Jacobians.from_stack(np.full((len(u), 1, 1), self.gain[0]))

    def input_jacobians(self, x, u):
        return np.ones((len(u), 1, 1))


class Certified(Linear):
    @cached_property
    def lipschitz(self):
        return abs(self.gain[0])


@pytest.mark.parametrize("frozen", [False, True])
def test_a_subclass_may_be_a_dataclass(frozen):
    @dataclass(frozen=frozen)
    class Filter(Linear):
        gain: tuple
        _lazy: str = "initialised"

    assert pb.echo_state_test(Filter((0.5,)), INPUTS).verdict == "yes"
    assert list(inspect.signature(Filter).parameters) == ["gain", "_lazy"]


def test_a_subclass_keeps_lazy_attributes_and_cannot_be_given_a_proof():
    system = Linear(np.array([0.5]))
    assert pb.echo_state_test(system, INPUTS).verdict == "yes"
    assert system._lazy == "initialised"
    assert system.gain.flags.writeable
    for name in ("lipschitz", "contracts", "bounded", "states", "gain"):
        with pytest.raises(AttributeError):
            setattr(system, name, 0.5)


def test_a_subclass_may_reassign_attributes_during_construction():
    class Halved(Linear):
        def __init__(self, gain):
            super().__init__(np.array(gain))
            self.gain *= 0.5

    @dataclass
    class Converted(Linear):
        gain: list

        def __post_init__(self):
            self.gain = np.array(self.gain)

    for system in (Halved([1.0]), Converted([0.5])):
        assert pb.drive(system, [1.0, 0.0])[-1] == 0.5
        with pytest.raises(AttributeError, match="immutable"):
            system.gain = np.array([3.0])


def test_a_subclass_may_update_private_attributes_unless_it_has_a_proof():
    class Counting(Linear):
        def __init__(self, gain):
            self.gain, self._call_count = gain, 0

        def advance(self, x, u, orbit):
            self._call_count += 1
            super().advance(x, u, orbit)

    class CertifiedCounting(Counting, Certified):
        pass

    system = Counting([0.5])
    assert pb.echo_state_test(system, INPUTS).verdict == "yes"
    assert system._call_count > 1
    with pytest.raises(AttributeError, match="immutable"):
        CertifiedCounting([0.5])._call_count = 1


def test_a_subclass_of_a_built_in_system_cannot_reassign_its_weights():
    class Scaled(pb.ESN):
        def __init__(self):
            super().__init__([[0.5]], [[1.0]])
            self.W = 6 * self.W

    with pytest.raises(AttributeError, match="immutable"):
        Scaled()


def test_a_subclass_may_opt_out_of_threads():
    assert not get_traits(Linear([0.5])).threaded


def test_an_analysis_does_not_change_the_fingerprint_of_a_system():
    system = pb.Map(halve_state, states=1, inputs=1, jacobian=lambda x, u: [[0.5]])
    expected = compute_fingerprint(system)
    pb.lyapunov_spectrum(system, INPUTS)
    assert compute_fingerprint(system) == expected


def test_the_proof_of_a_subclass_cannot_go_stale():
    gain = np.array([0.5])
    system = Certified(gain)
    assert pb.echo_state_test(system, INPUTS).certified
    gain[0] = 3
    with pytest.raises(ValueError, match="read-only"):
        system.gain[0] = 3
    assert pb.drive(system, [1.0, 0.0])[-1] == 0.5


def test_a_bound_that_the_exponent_contradicts_is_rejected():
    system = Certified([0.5])
    assert system.lipschitz == 0.5
    system.gain[0] = 1.0
    with pytest.raises(pb.InputError, match=r"lipschitz is 0\.5"):
        pb.echo_state_test(system, INPUTS)
