"""Conversion to and from ReservoirPy."""

import copy
from typing import Any

import numpy as np
from scipy.special import expit

from .._core.errors import InputError
from .._systems.networks.esn import ESN
from .._systems.networks.layers import Layers
from .probing import STEP_COUNT, generate_probes, preserve_attributes
from .reservoir import build_reservoir, fold_feedback

TOLERANCE_IN_EPSILONS = 64
PROBE_STEP_CALLS = 4
_ACTIVATION_ARGUMENTS = np.outer([-1, 1], np.geomspace(1e-3, 1e6, 60)).ravel()
_ACTIVATION_VALUES = {
    "tanh": np.tanh(_ACTIVATION_ARGUMENTS),
    "identity": _ACTIVATION_ARGUMENTS,
    "relu": np.maximum(_ACTIVATION_ARGUMENTS, 0),
    "sigmoid": expit(_ACTIVATION_ARGUMENTS),
}


def from_reservoirpy(node: Any) -> ESN | Layers:
    """Copy a ReservoirPy reservoir, and check the copy against it on probe inputs.

    Parameters
    ----------
    node : reservoirpy.nodes.Reservoir or reservoirpy.Model
        A reservoir, or a model whose one reservoir receives the input directly. An uninitialised
        node is initialised, so that both have the same weights. Its state is not copied.

    Returns
    -------
    ESN or Layers
        An `ESN`, or `Layers` if `lr` differs between units.

    Raises
    ------
    InputError
        If the activation is unsupported, or the node's states differ from the copy's.

    References
    ----------
    ReservoirPy, `reservoirpy.nodes.Reservoir`: the leaky-integrator echo state network.

    Examples
    --------
    >>> import pullback as pb
    >>> from reservoirpy.nodes import Reservoir
    >>> pb.from_reservoirpy(Reservoir(20, lr=0.5, input_dim=2, seed=0)).leak
    0.5
    """
    if not any(base.__module__.startswith("reservoirpy.") for base in type(node).__mro__):
        raise InputError(f"node must be a ReservoirPy Reservoir, not a {type(node).__name__}")
    reservoir = _find_reservoir(node) if hasattr(node, "nodes") else node
    if not _is_reservoir(reservoir):
        raise InputError(
            f"{type(reservoir).__name__} has an update of its own, which is unsupported; "
            "write its step as a Map"
        )
    if not reservoir.initialized:
        if reservoir.input_dim is None:
            raise InputError("the reservoir has no weights yet: run it once, or give it input_dim")
        reservoir.initialize(np.zeros((1, reservoir.input_dim)))
    W, W_in, bias = map(_densify_jax_matrix, (reservoir.W, reservoir.Win, reservoir.bias))
    activation = _identify_activation(reservoir.activation)
    system = build_reservoir(W, W_in, bias=bias, leak=reservoir.lr, activation=activation)
    # JAX compiles a node's weights into its step on the first call, so that node is not called.
    modules = (base.__module__ for base in type(reservoir).__mro__)
    uses_jax = any(module.startswith("reservoirpy.jax") for module in modules)
    with preserve_attributes([reservoir]):
        _check_import(copy.copy(reservoir) if uses_jax else reservoir, system)
    return system


def to_reservoirpy(system: ESN | Layers) -> Any:
    """Build a ReservoirPy reservoir with the same states as `system`.

    Parameters
    ----------
    system : ESN or Layers
        One layer of ungated units. Linear output feedback is folded into the node's `W`.

    Returns
    -------
    reservoirpy.nodes.Reservoir
        A node with copies of the weights.

    References
    ----------
    ReservoirPy, `reservoirpy.nodes.Reservoir`: the leaky-integrator echo state network.

    Examples
    --------
    >>> import pullback as pb
    >>> pb.to_reservoirpy(pb.ESN.random(20, 2, spectral_radius=0.9, rng=0)).units
    20
    """
    if isinstance(system, ESN):
        W, W_in, bias = fold_feedback(system), system.W_in, system.bias
        leak, activation = system.leak, system.activation
    elif isinstance(system, Layers) and system.depth == 1 and system.cell in _ACTIVATION_VALUES:
        W, W_in, bias = system.W[0], system.W_in[0], (system.bias + system.recurrent_bias)[0]
        leak, activation = 1.0 if system.leak is None else system.leak[0].copy(), system.cell
    else:
        raise InputError(f"system must be one layer of plain units, got {system!r:.80}")
    try:
        from reservoirpy.nodes import Reservoir
    except ImportError:
        raise InputError("to_reservoirpy needs ReservoirPy: pip install reservoirpy") from None
    return Reservoir(W=W.copy(), Win=W_in.copy(), bias=bias.copy(), lr=leak, activation=activation)


def _check_import(reservoir: Any, system: ESN | Layers) -> None:
    """Raise `InputError` unless `run` and `step` give the states of `system`.

    Each step is predicted from the node's previous state, so chaos does not amplify rounding.
    """
    is_unbounded = not system.bounded
    inputs, initial_states = generate_probes(STEP_COUNT, system.inputs, system.region, is_unbounded)
    W, W_in = (system.W, system.W_in) if isinstance(system, ESN) else (system.W[0], system.W_in[0])
    state_gain, input_gain = (float(abs(matrix).sum(axis=1).max()) for matrix in (W, W_in))
    for index, initial_state in enumerate(initial_states):
        # One long run exposes a dependence on time; the others vary the amplitude.
        signal = inputs[: STEP_COUNT if index == 2 else 2 * PROBE_STEP_CALLS, index].copy()
        states, epsilon = _run_node(reservoir, signal, initial_state)
        expected = np.empty((1, 1, system.states))
        for row, previous, actual in zip(signal, [initial_state, *states], states, strict=False):
            scale = 1 + np.abs(system.bias).max() + input_gain * np.abs(row).max(initial=0)
            scale += (1 + state_gain) * np.abs(previous).max()
            if scale > 1e30:  # An unstable reservoir is about to overflow float32.
                break
            system.advance(previous[None].copy(), row[None].copy(), expected)
            error, tolerance = np.abs(actual - expected).max(), TOLERANCE_IN_EPSILONS * epsilon
            if not error <= tolerance * scale:
                raise InputError(
                    f"{type(reservoir).__name__} does not compute Reservoir's update from its "
                    f"weights: on probe inputs the error is {error:.2g}, and the tolerance is "
                    f"{tolerance * scale:.1g}. A replaced or overridden method changes the "
                    "update: remove it, or write the step as a Map"
                )


def _run_node(reservoir: Any, signal: Any, initial_state: Any) -> tuple[Any, float]:
    """Return the node's states under `signal`, and the machine epsilon of its arithmetic."""
    with preserve_attributes([reservoir]), np.errstate(all="ignore"):
        try:
            reservoir.state = {**reservoir.state, "out": initial_state.copy()}
            rows = [np.array(reservoir(row.copy())) for row in signal[:PROBE_STEP_CALLS]]
            states = np.vstack([*rows, reservoir.run(signal[PROBE_STEP_CALLS:].copy())])
            states = states.astype(np.float64).reshape(len(signal), len(initial_state))
        except MemoryError:
            raise
        except Exception as error:
            raise InputError(
                f"the import cannot be checked: {type(reservoir).__name__} raised {error!r:.200} "
                "on a probe input; write its step as a Map"
            ) from error
        operands = rows[0], reservoir.lr, reservoir.activation(initial_state.copy())
    dtypes = [np.asarray(operand).dtype for operand in operands]
    return states, max(float(np.finfo(dtype).eps) for dtype in dtypes if dtype.kind == "f")


def _densify_jax_matrix(matrix: Any) -> Any:
    """Convert the JAX sparse type of reservoirpy.jax, which SciPy cannot read."""
    return matrix.todense() if type(matrix).__module__.startswith("jax.experimental") else matrix


def _is_reservoir(node: Any) -> bool:
    """Test for `Reservoir`, or a subclass that does not override `_step`."""
    step_class = next((base for base in type(node).__mro__ if "_step" in vars(base)), object)
    return step_class.__name__ == "Reservoir" and step_class.__module__.startswith("reservoirpy.")


def _find_reservoir(model: Any) -> Any:
    reservoirs = [node for node in model.nodes if _is_reservoir(node)]
    if (count := len(reservoirs)) != 1:
        message = f"the model has {count} Reservoir nodes; expected 1, so pass that node alone"
        raise InputError(message)
    for sender, delay, receiver in model.edges:
        if receiver is reservoirs[0] and (delay or type(sender).__name__ != "Input"):
            raise InputError(
                f"the reservoir gets {'feedback' if delay else 'its input'} from a "
                f"{type(sender).__name__} node. Pass the reservoir alone, and drive it with all "
                "that it receives; or build an ESN with W_fb and W_out"
            )
    return reservoirs[0]


def _identify_activation(activation: Any) -> str:
    """Identify `activation` by its values, since it may be any callable."""
    with np.errstate(all="ignore"):
        values = np.asarray(activation(_ACTIVATION_ARGUMENTS.copy()))
    for name, expected in _ACTIVATION_VALUES.items():
        if np.allclose(values, expected, rtol=1e-6, atol=1e-12):
            return name
    raise InputError(
        f"the activation {getattr(activation, '__name__', 'function')} is none of "
        f"{', '.join(_ACTIVATION_VALUES)}; write the reservoir's step as a Map"
    )
