"""A sweep's results as an HTML report, a terminal summary and a JSON document."""

import json
import re
from collections import Counter
from typing import Any

from pandas import Series
from rich.console import RenderableType
from xarray import Dataset

from .._core.errors import InputError
from .._core.formatting import format_count
from .._core.results import JSON_HEADER, to_json_data
from . import sweep_figures
from .html import render_template
from .sweep_layout import SweepLayout
from .terminal import build_table

MAX_VALUES, MAX_REASONS = 8, 20
OPTIONAL_MEASURES = ("verdict", "dimension", "horizon")


def render_sweep_report(results: Dataset, command: str | None) -> str:
    """Render the report of a sweep, or of a selection from one."""
    if "status" not in results or not results["status"].size:
        raise InputError(f"expected a sweep's non-empty variable status, got {list(results)}")
    if "provenance" not in results.attrs:
        raise InputError(f"expected a sweep's attribute provenance, got {list(results.attrs)}")
    layout = SweepLayout(results)
    return render_template(
        "sweep.html",
        document=build_sweep_document(results),
        axes=_describe_axes(results),
        layout=layout,
        chart=sweep_figures.plot_verdict_map(layout) if layout.verdict and layout.second else None,
        curves={pair: sweep_figures.plot_measure_curves(layout, *pair) for pair in layout.curves},
        refusals={name: _count_reasons(results, f"{name}_reason") for name in OPTIONAL_MEASURES},
        censored_count=_count_values(results, "horizon_status").get("at_least", 0),
        command=command,
    )


def build_sweep_document(results: Dataset) -> dict[str, Any]:
    """Return the JSON document of a sweep. Every key is always present."""
    statuses = _count_values(results, "status")
    document = {
        "cells": results["status"].size,
        "failed": statuses.get("failed", 0),
        "pending": statuses.get("pending", 0),
        "axes": {name: axis.values for name, axis in results.coords.items() if name != "sample"},
        "verdicts": _count_values(results, "verdict"),
        "echo_states": _count_values(results, "echo_state"),
        "failures": _count_reasons(results, "reason"),
        "provenance": json.loads(results.attrs["provenance"]),
    }
    return JSON_HEADER | to_json_data(document)


def summarise_sweep(results: Dataset) -> RenderableType:
    rows = [("Grid points", f"{results['status'].size:,}"), *_describe_axes(results).items()]
    for label, name in (("Echo state property", "echo_state"), ("Verdicts", "verdict")):
        counts = _count_values(results, name)
        text = ", ".join(f"{count:,} {key.replace('_', ' ')}" for key, count in counts.items())
        rows += [(label, text)] if text else []
    for label, name in (("Undetermined", "verdict_reason"), ("Failed", "reason")):
        top = list(_count_reasons(results, name).items())[:3]
        rows += [(label, f"{format_count(count, 'point')}: {reason}") for reason, count in top]
    return build_table(rows)


def _count_values(results: Dataset, name: str) -> dict[str, int]:
    """Count each non-empty value of the variable `name`, in descending order of frequency."""
    if name not in results:
        return {}
    counts = Series(results[name].values.ravel()).value_counts()
    return {str(key): int(count) for key, count in counts.items() if key != ""}


def _count_reasons(results: Dataset, name: str) -> dict[str, int]:
    """Count the most frequent reasons, grouping those that differ only in their numbers."""
    examples, counts = dict[str, str](), Counter[str]()
    for reason, count in _count_values(results, name).items():
        counts[examples.setdefault(re.sub(r"\d[\d.,]*", "", reason), reason)] += count
    return dict(counts.most_common(MAX_REASONS))


def _describe_axes(results: Dataset) -> dict[str, str]:
    """Describe the values of each axis in one line."""
    axes = {}
    for name, axis in results.coords.items():
        values = axis.values.ravel().tolist()
        texts = [f"{item:.6g}" if isinstance(item, float) else str(item) for item in values]
        if "sample" in axis.dims:
            axes[str(name)] = f"{len(values):,} samples, {min(values):.3g} to {max(values):.3g}"
        elif len(texts) > MAX_VALUES:
            axes[str(name)] = f"{texts[0]}, {texts[1]}, ..., {texts[-1]} ({len(texts):,} values)"
        else:
            axes[str(name)] = ", ".join(texts)
    axes.pop("sample", None)
    return axes
