"""Results as self-contained HTML files. Templates call the `figures` that they show."""

from importlib.metadata import version
from typing import TYPE_CHECKING, Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from .._core.formatting import format_sentence
from . import diagnosis_figures, labels
from .svg import encode_data_url

if TYPE_CHECKING:
    from .._diagnosis.dimension_report import DimensionReport
    from .._io.recording import Recording


def render_dimension_report(recording: Recording, report: DimensionReport, command: str) -> str:
    """Render the report of `pullback dimension`."""
    return render_template("dimension.html", recording=recording, report=report, command=command)


def render_template(template: str, **context: Any) -> str:
    """Render a template. Values are escaped, and an undefined name raises an error."""
    loader = PackageLoader(__package__)
    environment = Environment(loader=loader, autoescape=True, undefined=StrictUndefined)
    environment.trim_blocks = environment.lstrip_blocks = True
    environment.filters.update(sentence=format_sentence, heading=labels.format_heading)
    environment.globals.update(figures=diagnosis_figures, labels=labels, to_url=encode_data_url)
    return environment.get_template(template).render(version=version("pullback"), **context)
