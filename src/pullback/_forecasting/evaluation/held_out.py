"""A forecaster's valid time on held-out rows."""

import numpy as np

from ..._core.errors import InputError
from ..._core.validation import Floats, Ints, Seed, as_seeded_rng
from ..._series.outliers import clip_outliers
from ..._systems.base import System
from ..driven_states import compute_states_at
from ..models.forecaster import Forecaster
from ..scaled_series import ScaledSeries
from ..training.cross_validation import Task
from ..training.fitting import train_forecaster
from ..valid_time import ForecastOrigins, Horizon, build_closed_loop_stream

HELD_OUT_FRACTION = 0.2  # of the rows, at the end


class HeldOutForecasts:
    """Forecasts from origins at or after `first_row`, equal to those of `Forecaster.forecast`."""

    def __init__(self, model: Forecaster, series: ScaledSeries, first_row: int) -> None:
        # After five settling times, the effect of the initial state is 1e-10.
        spans = series.find_usable_spans(first_row, 5 * model.settling)
        if not (spans := spans or series.find_usable_spans(first_row, model.settling)):
            raise InputError(
                f"a held-out trajectory must have more than settling = {model.settling:,} rows, "
                f"got at most {max(len(span) for span in series.spans if span.stop > first_row):,}"
            )
        self.origins = ForecastOrigins.from_spans(series, spans)
        self.states = compute_states_at(model.network, series, self.origins.rows, model.run_up)
        histories = (series.values[series.get_span(row).start : row] for row in self.origins.rows)
        self.loops = list(map(model.adapt_closed_loop, histories))

    def measure_horizon(self) -> Horizon:
        loops, origins = self.loops, self.origins
        if len(set(loops)) == 1:
            return origins.measure_horizon(build_closed_loop_stream(loops[0], self.states))
        streams = list(map(build_closed_loop_stream, loops, self.states[:, None], strict=True))

        def forecast_block(indices: Ints, steps: int) -> Floats:
            return np.hstack([streams[index](np.array([0]), steps) for index in indices])

        return origins.measure_horizon(forecast_block)


def measure_held_out_horizon(
    system: System, values: Floats, rng: Seed, starts: tuple[int, ...] = (0,)
) -> Horizon:
    """Train on the first 80% of `values`, and forecast the rest. `starts` begin trajectories."""
    series, training = split_series(values, starts)
    task = Task(training, training.values)
    model = train_forecaster(system, task, None, None, as_seeded_rng(rng))
    return HeldOutForecasts(model, series, training.row_count).measure_horizon()


def split_series(values: Floats, starts: tuple[int, ...]) -> tuple[ScaledSeries, ScaledSeries]:
    """Return the whole series and its training rows.

    Outliers are clipped, because one would dominate the standard deviation that scales all errors.
    """
    stop = round((1 - HELD_OUT_FRACTION) * len(values))
    parts = clip_outliers(values[:stop])[0], clip_outliers(values)[0][stop:]
    series = ScaledSeries(np.vstack(parts), starts=starts)
    return series, series.slice_rows(stop=stop)
