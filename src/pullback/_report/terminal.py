"""Results as short terminal text. Strings are wrapped in `Text`, which disables markup."""

import re
from collections.abc import Iterable
from typing import TYPE_CHECKING

from rich.console import Group, RenderableType
from rich.table import Column, Table
from rich.text import Text

from .._core.formatting import format_sentence
from .labels import SYSTEM_NAMES, describe_network, format_heading, format_method

if TYPE_CHECKING:
    from .._diagnosis.dimension_report import DimensionReport
    from .._diagnosis.result import Diagnosis
    from .._geometry.estimate import Estimate
    from .._io.recording import Recording
    from .._paper.reproduce import Reproduction

_COLOURS = {"faithful": "green", "undetermined": "yellow"}
_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


def escape_text(message: str, style: str = "") -> Text:
    """Escape the control characters of `message`, so that the terminal does not interpret them."""
    return Text(_CONTROL.sub(lambda match: ascii(match[0])[1:-1], message), style)


def summarise_diagnosis(diagnosis: Diagnosis) -> RenderableType:
    colour, exponent = _COLOURS.get(diagnosis.verdict, "red"), diagnosis.largest_exponent
    rows = [
        ("Input dimension", _format_estimate(diagnosis.input_dimension)),
        *([("Input Lyapunov exponent", str(exponent))] if exponent.value is not None else []),
        ("State dimension", _format_estimate(diagnosis.states.dimension)),
        ("Network", describe_network(diagnosis)),
        ("Evidence", "\n".join(diagnosis.reasons)),
        ("Advice", "\n".join(diagnosis.advice)),
    ]
    return build_verdict_summary(format_heading(diagnosis.verdict), colour, diagnosis.summary, rows)


def build_verdict_summary(
    verdict: str, colour: str, summary: str, rows: Iterable[tuple[str, str]]
) -> RenderableType:
    heading = escape_text(f"{verdict}. ", f"bold {colour}")
    return Group(Text.assemble("\n", heading, escape_text(summary), "\n"), build_table(rows))


def summarise_dimension(report: DimensionReport) -> RenderableType:
    estimate, estimates = report.estimate, report.estimates
    rows = [("Dimension", _format_estimate(estimate))]
    if len(estimates) > 1:
        rows = [(format_method(name), _format_estimate(value)) for name, value in estimates.items()]
    rows.append(("Evidence", format_sentence(estimate.reason)))
    if report.exponent.value is not None:
        rows.append(("Lyapunov exponent", str(report.exponent)))
    if estimate.embedding:
        rows.append(("Delay embedding", str(estimate.embedding)))
    if estimate.curve:
        rows.append(("Theiler window", str(estimate.curve.theiler)))
    return build_table([*rows, *(("Note", note) for note in estimate.notes)])


def summarise_columns(recording: Recording) -> RenderableType:
    statistics = ("mean", "std", "min", "max")
    headers = [Column(statistic, justify="right") for statistic in statistics]
    table = Table(Column("column", overflow="fold"), *headers, box=None, pad_edge=False)
    for column in recording.to_dict()["columns"]:
        table.add_row(escape_text(column["name"]), *(f"{column[key]:.7g}" for key in statistics))
    return Group(escape_text(str(recording)), "", table)


def summarise_reproduction(result: Reproduction) -> RenderableType:
    tables, rows = result.tables, list[tuple[str, str]]()
    for row in {row["source"]: row for row in reversed(tables.get("figure1", []))}.values():
        name, measured = SYSTEM_NAMES[row["source"]], _format_number(row["input_paper_protocol"])
        dimension = f"dimension {measured} (paper {row['input_in_paper']})"
        threshold = f"{row['corrected_threshold']:.3f} (paper {row['paper_threshold']:.3f})"
        rows.insert(0, ("Figure 1", f"{name}: {dimension}; threshold {threshold}"))
    for row in tables.get("table1", []):
        estimate = f"estimated {_format_number(row['straightened'])} (paper {row['paper']})"
        certificate = f"{row['units']} units: certified {row['certified_dimension']}"
        rows.append(("Table 1", f"{certificate}, {estimate}"))
    if random_rows := [row for row in tables.get("genericity", []) if row["weights"] == "random"]:
        full, draws = (sum(row[key] for row in random_rows) for key in ("full_rank", "draws"))
        rows.append(("Genericity", f"{full:,} of {draws:,} random networks have full rank"))
    for row in {row["input"]: row for row in tables.get("inflation", [])}.values():
        name, norm = SYSTEM_NAMES[row["input"]], row["norm"]
        measured, bound = _format_number(row["measured"]), _format_number(row["theorem_3_4"])
        line = f"{name} at 2-norm {norm}: dimension {measured} (the paper's bound is {bound})"
        rows.append(("Inflation", line))
    return build_table(rows)


def _format_number(value: float | None) -> str:
    return "none" if value is None else f"{value:.2f}"


def _format_estimate(estimate: Estimate) -> str:
    if estimate.lower_bound:
        return f"at least {estimate.lower_bound:.1f} (too few points for a value)"
    return str(estimate) if estimate.value else f"none ({format_heading(estimate.status).lower()})"


def build_table(rows: Iterable[tuple[str, str]]) -> Table:
    table = Table.grid(Column(style="bold", no_wrap=True), Column(overflow="fold"), padding=(0, 2))
    for label, value in rows:
        table.add_row(label, escape_text(value))
    return table
