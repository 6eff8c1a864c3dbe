"""Figures as SVG, in one style."""

import base64
import io
import warnings
from collections.abc import Callable
from functools import wraps

from matplotlib import style
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.figure import Figure

from .._core.plotting import GUIDE_COLOUR

WIDTH = 9.0  # inches
DPI = 170  # of rasterised scatter plots
STYLE = {
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.titlelocation": "left",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GUIDE_COLOUR,
    "legend.frameon": False,
    "legend.fontsize": 8.5,
    "svg.hashsalt": "pullback",
}


def as_svg[**P](plot: Callable[P, Figure]) -> Callable[P, str]:
    """Decorate a function that returns a figure, so that it returns the figure's SVG text."""

    @wraps(plot)
    def render_svg(*args: P.args, **kwargs: P.kwargs) -> str:
        svg = io.StringIO()
        with style.context(["default", STYLE]), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing")  # The HTML has the full name.
            # `savefig` would draw the figure twice.
            FigureCanvasSVG(plot(*args, **kwargs)).print_svg(svg, metadata={"Date": None})
        return svg.getvalue().replace("?>\n", "?>\n<!-- Made by pullback -->\n", 1)

    return render_svg


def encode_data_url(svg: str) -> str:
    """Return a `data:` URL that contains the image."""
    return "data:image/svg+xml;base64," + base64.b64encode(svg.encode()).decode()


def create_figure(height: float) -> Figure:
    return Figure(figsize=(WIDTH, height), dpi=DPI, layout="constrained")
