"""The assignment of a sweep's axes and measures to the panels of its figures."""

import math
import re
from itertools import islice, product
from pathlib import PurePath

import pandas as pd
from xarray import Dataset

MAX_PANELS, MAX_CURVES = 12, 9
_SECONDARY = re.compile(r".*_(low|high)|exponent_[2-9]|(input|predicted)_dimension")
_PRIMARY = ("dimension", "exponent_1", "horizon", "echo_index")


class SweepLayout:
    """`first` is the x axis; `second` is a map's y axis, and `family` selects among curves.

    Each panel has one value of the `split` axes, and aggregates over the `pooled` axes.
    """

    def __init__(self, results: Dataset) -> None:
        results = results.expand_dims([n for n in ("input", "seed") if n not in results.dims])
        self.table: pd.DataFrame = results.to_dataframe().reset_index()
        sizes = {str(name): axis.size for name, axis in results.coords.items() if axis.size > 1}
        self.sampled = [n for n in sizes if "sample" in results[n].dims and n != "sample"]
        varied = [n for n in sizes if n not in ("input", "seed", "sample", *self.sampled)]
        varied.sort(key=lambda name: (results[name].dtype.kind not in "iuf", -sizes[name]))
        order = [*self.sampled, *varied] or ["seed"]
        self.first, self.family = order[0], next((n for n in varied if n != order[0]), None)
        self.second = order[1] if len(order) > 1 else "seed" if self.first != "seed" else None
        remaining = [name for name in varied if name not in (self.first, self.family)]
        can_split = math.prod(sizes.get(name, 1) for name in ["input", *remaining]) <= MAX_PANELS
        self.split = ["input", *remaining] if can_split else ["input"]
        shown = {self.first, *self.split}
        self.pooled = [n for n in [*remaining, "seed"] if n in sizes and n not in shown]
        self.panels_per_input = math.prod(sizes.get(name, 1) for name in self.split[1:])
        paths = {str(name): PurePath(str(name)) for name in results["input"].values}
        are_distinct = len({path.name for path in paths.values()}) == len(paths)
        self._short_names = {n: p.name for n, p in paths.items() if are_distinct and p.suffix}
        groups = self.table.groupby(self.split, sort=False)
        self.omitted_count = max(groups.ngroups - MAX_PANELS, 0)
        self.panels = [(self._format_title(key), rows) for key, rows in islice(groups, MAX_PANELS)]

        names = [str(name) for name in results if name not in ("status", "reason")]
        numbers = [name for name in names if results[name].dtype.kind == "f"]
        labels = [n for n in names if n not in numbers and not n.endswith(("_status", "_reason"))]
        self.verdict = next(iter(labels), None)
        primary = [name for name in numbers if not _SECONDARY.fullmatch(name)]
        plotted = [name for name in primary if (self.table[name].abs() < math.inf).any()]
        plotted.sort(key=lambda name: _PRIMARY.index(name) if name in _PRIMARY else len(_PRIMARY))
        self.curves = list(product(plotted, self.sampled[:3] or [self.first]))[:MAX_CURVES]

    def _format_title(self, key: tuple[object, ...]) -> str:
        settings = (f"{name} {value}" for name, value in zip(self.split[1:], key[1:], strict=True))
        name = self._short_names.get(str(key[0]), str(key[0]))
        return "\n".join([name if len(name) <= 30 else f"…{name[-29:]}", *settings])
