"""A forecast as CSV and as a JSON document."""

from typing import TYPE_CHECKING, Any

import numpy as np

from .._core.results import JSON_HEADER, to_json_data
from .._forecasting.models.prediction_intervals import Band
from .._inputs.provenance import summarise_input
from .._io.csv_writer import format_csv
from .._io.recording import Recording

if TYPE_CHECKING:
    from .._forecasting.tuning.result import Tuning


def format_forecast_csv(band: Band, history: Recording) -> str:
    """Format the forecast and its prediction interval. `step` is the lead time, from 1."""
    header = [f"{name}{suffix}" for name in history.names for suffix in ("", "_low_95", "_high_95")]
    table = np.dstack([band.values, band.low, band.high]).reshape(len(band.values), -1).tolist()
    if history.dt is None:
        return format_csv(["step", *header], ([n, *row] for n, row in enumerate(table, 1)))
    rows = ([n, float(f"{n * history.dt:.12g}"), *row] for n, row in enumerate(table, 1))
    return format_csv(["step", "time_ahead", *header], rows)


def build_document(band: Band, history: Recording, tuning: Tuning | None) -> dict[str, Any]:
    verdicts = tuning and {"forecast": tuning.forecast, "climate": tuning.climate}
    context = to_json_data({"input": summarise_input(history), "tuning": verdicts})
    return JSON_HEADER | band.to_dict() | context
