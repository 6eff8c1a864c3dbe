"""Train a readout on a user's network."""

from dataclasses import replace
from typing import Any, Literal, overload

import numpy as np
from numpy.typing import ArrayLike

from ..._core import validation
from ..._core.errors import InputError
from ..._core.validation import Floats, Seed
from ..._inputs.validation import as_even_recording
from ..._io.objects import as_series
from ..._systems.arguments import as_input
from ..._systems.base import System
from ..._systems.networks.esn import ESN
from ..models.forecaster import Forecaster
from ..models.predictor import Predictor
from ..models.readout import OUTPUT_ACTIVATIONS
from ..scaled_series import ScaledSeries
from .cross_validation import Task
from .fitting import check_forecaster, train_forecaster, train_predictor

MAX_NOISE = 100  # standard deviations


@overload
def train(system: System, series: Any, *, targets: None = None, **options: Any) -> Forecaster: ...
@overload
def train(system: System, series: Any, *, targets: ArrayLike, **options: Any) -> Predictor: ...
def train(  # type: ignore[misc]
    system: System,
    series: Any,
    *,
    targets: ArrayLike | None = None,
    ridge: float | Literal["auto"] = "auto",
    noise: float = 0.0,
    clip: bool = True,
    output_activation: str | None = None,
    W_fb: ArrayLike | None = None,
    washout: int | None = None,
    dt: float | None = None,
    rng: Seed = None,
) -> Forecaster | Predictor:
    """Fit the readout y = phi(W_out x + b) (eq. 5) to the series' next row, or to `targets`.

    Ridge regression minimises sum |phi^-1(y) - W_out x - b|^2 + ridge |W_out|^2. It uses a streamed
    QR factorisation, so memory does not grow with the series and a very small ridge is accurate.

    Parameters
    ----------
    system : System
        The driven network. It receives `series` without standardisation.
    series : array_like or Recording
        One trajectory of shape (rows, channels), or a list of them.
    targets : array_like, optional
        One row for each row of `series`.
    ridge : float or "auto"
        The regularisation parameter. "auto" cross-validates it, in closed loop if the output is
        fed back.
    noise : float
        The noise added to the network's inputs in training, in their standard deviations.
    clip : bool
        Whether to clip a fed-back output to about its range in training.
    output_activation : {"identity", "tanh", "sigmoid"}, optional
        phi. The default is an ESN's own, and otherwise "identity".
    W_fb : array_like, shape (units, outputs), optional
        The output feedback weights of an ESN; by default its own. Training uses teacher forcing:
        it feeds back the true targets.
    washout : int, optional
        The states to discard from each trajectory. By default, those that depend on the initial
        state.
    dt : float, optional
        The time between rows, which makes exponents per unit of time.
    rng : int or Generator, optional
        The source of the training noise. None means seed 0.

    Returns
    -------
    Forecaster or Predictor
        A `Predictor` if `targets` is given.

    Raises
    ------
    InputError
        If the network lacks the echo state property, if the series' offset or scale saturates it,
        or if it fails to follow the series' trend in a backtest.

    References
    ----------
    "On the dimension of pullback attractors in recurrent neural networks", eq. 4 to 6, for the
    network with a readout and output feedback.

    Examples
    --------
    >>> series = pb.trajectory(pb.catalog.henon(), 1005, rng=0)
    >>> network = pb.ESN.random(60, 2, spectral_radius=0.1, input_scale=0.3, bias_scale=1, rng=0)
    >>> model = pb.train(network, series[:1000])
    >>> np.allclose(model.forecast(series[:1000], 5), series[1000:], atol=0.01)
    True
    """
    recording = as_even_recording(series, dt)
    inputs = ScaledSeries(as_input(system, recording.values, "the series"), starts=recording.starts)
    if isinstance(ridge, str):
        validation.as_choice(ridge, "ridge, if it is not a number,", ["auto"])
    penalty = None if isinstance(ridge, str) else validation.as_number(ridge, "ridge", minimum=0)
    washout = None if washout is None else validation.as_count(washout, "washout", minimum=0)
    default = getattr(system, "output_activation", "identity")
    phi = default if output_activation is None else output_activation
    clip = validation.as_flag(clip, "clip")
    validation.as_choice(phi, "output_activation, which must be invertible,", OUTPUT_ACTIVATIONS)
    noise = validation.as_number(noise, "noise", minimum=0)
    generator = validation.as_seeded_rng(rng)
    if noise > MAX_NOISE:
        raise InputError(f"noise must be at most {MAX_NOISE} standard deviations, got {noise:g}")
    y = inputs.values if targets is None else _validate_targets(targets, inputs)
    if not np.ptp(y, axis=0).any():
        name = "series" if targets is None else "targets"
        raise InputError(f"{name} must vary, got {len(y):,} constant rows")
    feedback = _validate_feedback(system, W_fb, y.shape[1])
    if feedback is not None:
        assert isinstance(system, ESN)
        # Feedback becomes input. A forecast is both the next input and the fed-back output.
        W_in = system.W_in + feedback if targets is None else np.hstack([system.W_in, feedback])
        leak, activation = system.leak, system.activation
        system = ESN(system.W, W_in, bias=system.bias, leak=leak, activation=activation)
    if targets is None:
        task = Task(inputs, y, noise, clip, phi)
        model = train_forecaster(system, task, penalty, washout, generator)
        check_forecaster(model, task, penalty, washout)
        return replace(model, dt=recording.dt or system.dt, names=recording.names)
    # Row n is (u[n + 1], y[n]), so the state that precedes it is the one that should give y[n].
    u, has_feedback = np.roll(inputs.values, -1, axis=0), feedback is not None
    inputs = replace(inputs, values=np.hstack([u, y]) if has_feedback else u)
    task = Task(inputs, y, noise, clip and has_feedback, phi, has_feedback=has_feedback)
    predictor = train_predictor(system, task, penalty, washout, generator)
    # `predict` enforces only a time step that came from the data.
    return replace(predictor, dt=recording.dt if dt is None else None, names=recording.names)


def _validate_targets(targets: ArrayLike, inputs: ScaledSeries) -> Floats:
    recording = as_series(targets, name="targets")
    received, expected = list(map(len, recording.trajectories)), inputs.lengths.tolist()
    if received != expected:
        raise InputError(f"targets has {received} rows, but the series has {expected}")
    return recording.values


def _validate_feedback(system: System, W_fb: ArrayLike | None, output_count: int) -> Floats | None:
    if not isinstance(system, ESN):
        if W_fb is not None:
            raise InputError(f"W_fb requires system to be an ESN, got {type(system).__name__}")
        return None
    weights = system.W_fb if W_fb is None else validation.as_table(W_fb, "W_fb")
    if weights is not None and weights.shape != (shape := (system.states, output_count)):
        raise InputError(f"W_fb must have shape (units, outputs) = {shape}, got {weights.shape}")
    return weights
