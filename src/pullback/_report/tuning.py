"""A tuning result as an HTML report and as a terminal summary."""

from collections import Counter

from rich.console import RenderableType

from .._core.formatting import format_count, format_sentence
from .._forecasting.tuning.result import Tuning
from . import forecast_figures
from .html import render_template
from .terminal import build_verdict_summary

_HEADLINES = {
    "better": "The network forecasts better than the baselines",
    "no_better": "The network is not shown to beat the baselines",
    "worse": "A baseline forecasts better than the network",
    "unpredictable": "The signal is unpredictable",
}
_OUTCOMES = {
    "validated": "validated",
    "dropped": "pruned after one fold",
    "no_echo_state": "without the echo state property",
    "inflated": "inflated",
    "collapsed": "collapsed",
}


def render_tuning_report(result: Tuning, command: str | None) -> str:
    headline, outcomes = _HEADLINES[result.forecast.verdict], _count_outcomes(result)
    context = {"headline": headline, "outcomes": outcomes, "forecast_figures": forecast_figures}
    return render_template("tuning.html", tuning=result, command=command, **context)


def summarise_tuning(result: Tuning) -> RenderableType:
    skill, climate, model = result.forecast, result.climate, result.best
    rows = [
        ("Valid prediction time", str(skill.horizon)),
        *((f"  {name}", str(horizon)) for name, horizon in skill.baselines.items()),
        ("Climate (statistics)", f"{climate.verdict.capitalize()}: {climate.reason}."),
        ("Prediction interval", format_sentence(str(model.coverage))),
        *([("Lyapunov exponents", str(result.spectrum))] if result.spectrum else []),
        ("Network", f"{format_count(model.network.states, 'unit')}, {result.chosen.settings}"),
        ("Trials", _count_outcomes(result)),
        *(("Note", note) for note in result.notes),
    ]
    colour = "green" if skill.verdict == "better" and climate.verdict == "holds" else "yellow"
    summary = format_sentence(skill.reason)
    return build_verdict_summary(_HEADLINES[skill.verdict], colour, summary, rows)


def _count_outcomes(result: Tuning) -> str:
    counts = Counter[str](trial.outcome for trial in result.trials)
    return ", ".join(f"{counts[key]:,} {label}" for key, label in _OUTCOMES.items() if counts[key])
