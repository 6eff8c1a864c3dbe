"""The result of `tune`."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from ..._core.formatting import format_sentence
from ..._core.plotting import GUIDE_COLOUR, STATE_COLOUR, SUCCESS_COLOUR, get_axes
from ..._core.results import JSON_HEADER, Result, to_json_data
from ..._core.validation import Floats
from ..._inputs.provenance import summarise_input
from ..._io.recording import Recording
from ..evaluation.climate import Climate
from ..evaluation.skill import Skill
from ..models.forecaster import Forecaster
from ..models.learned_spectrum import LearnedSpectrum
from ..models.prediction_intervals import Band
from .search import Trial

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, repr=False)
class Tuning(Result):
    """The model that `tune` selected, with its evaluation on held-out data.

    Attributes
    ----------
    best : Forecaster
        The selected model.
    forecast : Skill
        Its valid time, compared with those of the baselines.
    climate : Climate
        The long-term statistics of its closed loop, compared with the data's.
    spectrum : LearnedSpectrum or None
        Its Lyapunov exponents; None if its closed loop diverges or reaches a fixed point.
    trials : tuple of Trial
        Every candidate, in the order tried.
    chosen : Trial
        The trial that gave `best`.
    lookahead : int
        The horizon of the multi-step loss to which the readout was fitted, in steps.
    fading : float
        The forgetting factor: the weight of each quarter of the training rows relative to the next.
    recipe : dict
        The arguments of `ESN.random` that give the network, for the standardised series.
    threshold : float or None
        The conditional Lyapunov exponent, per step, above which networks were pruned.
    recording : Recording
        The series, with `notes` appended to its own.
    notes : tuple of str
        Excluded channels, clipped outliers, and trends that no network can follow.
    known_rows : int
        The number of training rows. The later rows were held out.
    example : Band
        A forecast of held-out rows with a typical valid time.
    truth : ndarray, shape (steps, channels)
        The actual values of those rows.
    provenance : dict
        The versions, seed and settings that reproduce the result.

    Examples
    --------
    >>> series = pb.trajectory(pb.catalog.henon(), 600, rng=0)
    >>> result = pb.tune(series, units=20, budget=1)
    >>> result.known_rows, result.recipe["units"]
    (480, 20)
    """

    best: Forecaster
    forecast: Skill
    climate: Climate
    spectrum: LearnedSpectrum | None
    trials: tuple[Trial, ...]
    chosen: Trial
    lookahead: int
    fading: float
    recipe: dict[str, Any]
    threshold: float | None
    recording: Recording
    notes: tuple[str, ...]
    known_rows: int
    example: Band
    truth: Floats
    provenance: dict[str, Any]

    def to_dict(self) -> dict[str, Any]:
        """Return the content of `tuning.json`. Every key is always present."""
        selection = {"trial": self.chosen.number, "lookahead": self.lookahead}
        model = self.best.describe() | {"recipe": self.recipe, **selection, "fading": self.fading}
        document = {
            "forecast": self.forecast,
            "climate": self.climate,
            "spectrum": self.spectrum,
            "coverage": self.best.coverage,
            "model": model,
            "input": summarise_input(self.recording) | {"known_rows": self.known_rows},
            "threshold": self.threshold,
            "trials": self.trials,
            "provenance": self.provenance,
        }
        return JSON_HEADER | to_json_data(document)

    def __str__(self) -> str:
        return (
            f"Forecast: {self.forecast.verdict}. {format_sentence(self.forecast.reason)}\n"
            f"Climate: {self.climate.verdict}. {format_sentence(self.climate.reason)}\n"
            f"Network: {self.chosen.settings}, ridge {self.best.ridge:g}"
        ) + "".join(f"\n{note}" for note in self.notes)

    def plot(self, ax: Axes | None = None) -> Axes:
        """Plot each trial's score, in the order tried."""
        ax = get_axes(ax)
        dropped = [(t.number, t.first_score) for t in self.trials if t.outcome == "dropped"]
        scores = {
            "validated": [(t.number, t.score) for t in self.trials if t.outcome == "validated"],
            "dropped early": dropped,
            "pruned": [(t.number, 0.0) for t in self.trials if t.first_score is None],
            "chosen, after refinement": [(self.chosen.number, self.best.validation)],
        }
        markers = ("o", STATE_COLOUR), (".", GUIDE_COLOUR), ("x", "black"), ("*", SUCCESS_COLOUR)
        for (label, points), (marker, colour) in zip(scores.items(), markers, strict=True):
            if points:
                size = 11 if marker == "*" else 4.5
                ax.plot(*np.array(points).T, marker, color=colour, ms=size, label=label)
        ax.locator_params(axis="x", integer=True)
        ax.set(xlabel="trial", ylabel="validation score, steps")
        ax.legend(loc="upper left", bbox_to_anchor=(1.01, 1))
        return ax
