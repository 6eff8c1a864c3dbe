"""A reproduction as files: an HTML report, and each experiment's figures and tables."""

import os
from collections.abc import Iterable
from importlib.metadata import version

import pandas as pd

from .._core.errors import InputError
from .._core.validation import as_path
from .._io.csv_writer import format_csv
from .._io.write import write_files
from .._paper.reproduce import Reproduction
from .._paper.rows import Row
from . import paper_figures
from .html import render_template
from .labels import SYSTEM_NAMES

REPORT_FILE_NAME = "reproduction.html"
FIGURE_VARIANTS = {"figure1": ("norm", "spectral_radius")}  # for experiments that have several


def list_output_files(experiments: Iterable[str]) -> list[str]:
    """Return the keys that `render_reproduction` gives for these experiments."""
    names = [REPORT_FILE_NAME]
    for name in experiments:
        names += [f"{name}.csv", *(f"{stem}.svg" for stem in _list_figures(name))]
    return names


def write_reproduction(result: Reproduction, folder: str | os.PathLike[str]) -> None:
    """Write the HTML report, SVG figures and CSV tables of a reproduction.

    Parameters
    ----------
    result : Reproduction
        The result of `reproduce`.
    folder : str or path-like
        The output directory. Earlier output is replaced; any other file of the same name raises
        `InputError`.

    Examples
    --------
    >>> pb.write_reproduction(pb.reproduce("genericity", quick=True, rng=0), "out")
    >>> sorted(path.name for path in Path("out").iterdir())
    ['genericity.csv', 'genericity.svg', 'reproduction.html']
    """
    if not isinstance(result, Reproduction):
        raise InputError(f"result must be a Reproduction, got {type(result).__name__}")
    path = as_path(folder, "folder")
    write_files({path / name: text for name, text in render_reproduction(result).items()})


def render_reproduction(result: Reproduction) -> dict[str, str]:
    """Return the text of each output file, by file name."""
    tables = {name: pd.DataFrame(rows) for name, rows in result.tables.items()}
    images = {
        stem: getattr(paper_figures, f"plot_{name}")(table, *arguments)
        for name, table in tables.items()
        for stem, arguments in _list_figures(name).items()
    }
    experiment = "all" if len(tables) > 1 else next(iter(tables))
    flags = f"--seed {result.seed}{' --quick' * result.quick} --out DIR"
    command = f"pullback reproduce {experiment} {flags}"
    summary = _summarise_figure1(tables["figure1"]) if "figure1" in tables else None
    context = {"images": images, "summary": summary, "names": SYSTEM_NAMES}
    html = render_template("reproduction.html", result=result, command=command, **context)
    files = {f"{name}.csv": _format_table(rows) for name, rows in result.tables.items()}
    return {REPORT_FILE_NAME: html} | files | {f"{stem}.svg": svg for stem, svg in images.items()}


def _list_figures(name: str) -> dict[str, tuple[str, ...]]:
    figures = {f"{name}_{variant}": (variant,) for variant in FIGURE_VARIANTS.get(name, ())}
    return dict(figures) or {name: ()}


def _format_table(rows: list[Row]) -> str:
    """The first column marks the file as pullback's, so that a later run may replace it."""
    generator = f"pullback {version('pullback')}"
    values = ([generator, *map(row.get, rows[0])] for row in rows)
    return format_csv(["generator", *rows[0]], values)


def _summarise_figure1(table: pd.DataFrame) -> list[Row]:
    """For each input of Figure 1, give the range of dimensions over networks of 2-norm below 1."""
    summary = []
    for _, rows in table.groupby(["source", "observed"], sort=False):
        row, contracting = rows.iloc[0].to_dict(), rows[rows.norm < 1]
        for column in ("states_paper_protocol", "states_sound"):
            values = contracting[column].dropna()
            row[column] = f"{values.min():.2f} to {values.max():.2f}" if len(values) else "none"
        summary.append({str(key): None if pd.isna(value) else value for key, value in row.items()})
    return summary
