"""Baseline forecasts, which use no network and are fitted to the training rows only."""

from itertools import product

import numpy as np
from scipy.spatial import KDTree

from ..._core.validation import Floats, Ints
from ..._series.sampling import sample_rows
from ..._series.standardisation import Standardiser
from ..._series.standardised_series import StandardisedSeries
from ..scaled_series import ScaledSeries
from ..training.ridge import RidgePath, sum_squared_errors, update_qr
from ..valid_time import ForecastOrigins, ForecastStream

ORDERS, MAX_REGRESSORS, MAX_REGRESSION_ROWS = (1, 2, 4, 8, 16, 32, 64), 256, 20_000
EMBEDDING_DIMENSIONS = (1, 2, 4, 8, 16)
MAX_LIBRARY_ROWS = 50_000
VALIDATION_FRACTION = 0.25  # of the training rows, on which the analogue's embedding is selected


def build_constant_stream(rows: Floats) -> ForecastStream:
    """Return the forecast that repeats `rows[k]` at every lead time from origin k."""
    return lambda indices, steps: np.broadcast_to(rows[indices], (steps, *rows[indices].shape))


def build_autoregression_stream(training: ScaledSeries, origins: ForecastOrigins) -> ForecastStream:
    """Return the forecast of a linear autoregression, whose order minimises Akaike's criterion."""
    channel_count, centre = training.values.shape[1], training.values[0]
    standardise = Standardiser(centre, training.scales).transform
    max_order = min(_count_history_rows(origins), max(map(len, training.spans)) // 10)
    orders = [n for n in ORDERS if n <= max(min(max_order, MAX_REGRESSORS // channel_count), 1)]
    rows = _sample_library_rows(training, orders[-1], 0, MAX_REGRESSION_ROWS)

    def build_regressors(series: ScaledSeries, rows: Ints, order: int) -> Floats:
        return standardise(_gather_lags(series, rows, order, 1)).reshape(len(rows), -1)

    def fit_order(order: int) -> tuple[float, Floats, Floats]:
        regressors = build_regressors(training, rows, order)
        r_factor = update_qr(None, regressors, standardise(training.values[rows]))
        weights, bias = RidgePath([r_factor], regressors.shape[1]).solve_at(1e-16)
        errors = sum_squared_errors(r_factor, weights, bias) + 1e-300
        return len(rows) * float(np.log(errors).sum()) + 2 * weights.size, weights, bias

    _, weights, bias = min(map(fit_order, orders), key=lambda result: result[0])
    windows = build_regressors(origins.series, origins.rows, weights.shape[1] // channel_count)

    def forecast_block(indices: Ints, steps: int) -> Floats:
        outputs, window = np.empty((steps, len(indices), channel_count)), windows[indices]
        with np.errstate(over="ignore", invalid="ignore"):
            for step in range(steps):
                outputs[step] = window @ weights.T + bias
                window = np.hstack([outputs[step], window[:, :-channel_count]])
            windows[indices] = window
            return outputs * training.scales + centre

    return forecast_block


def build_analogue_stream(
    training: ScaledSeries, standardised: StandardisedSeries, origins: ForecastOrigins
) -> ForecastStream:
    """Return the analogue forecast (Lorenz 1969), in the delay embedding that validates best."""
    library = training.slice_rows(stop=round((1 - VALIDATION_FRACTION) * training.row_count))
    delay = standardised.timescales.delay
    max_span = min(_count_history_rows(origins), max(map(len, library.spans)) // 4)
    lag_counts = map(standardised.count_lags, EMBEDDING_DIMENSIONS)
    grid = product(lag_counts, (max(delay // 2, 1), delay, 2 * delay))
    embeddings = sorted({(n, lag if n > 1 else 1) for n, lag in grid if (n - 1) * lag < max_span})

    def score_embedding(embedding: tuple[int, int]) -> float:
        spans = training.find_usable_spans(library.row_count, (embedding[0] - 1) * embedding[1] + 1)
        if not spans:
            return 0.0
        validation = ForecastOrigins.from_spans(training, spans)
        stream = _build_neighbour_stream(library, validation, *embedding)
        return float(validation.score_forecasts(stream)[1].mean())

    best = max(embeddings or [(1, 1)], key=score_embedding)
    return _build_neighbour_stream(training, origins, *best)


def _build_neighbour_stream(
    library: ScaledSeries, origins: ForecastOrigins, lag_count: int, delay: int
) -> ForecastStream:
    """Return the rows that follow each origin's nearest neighbour in `library`."""
    # The last tenth of each trajectory is excluded, so that every neighbour has successors.
    rows = _sample_library_rows(library, (lag_count - 1) * delay + 1, 0.1, MAX_LIBRARY_ROWS)

    def embed_rows(series: ScaledSeries, rows: Ints) -> Floats:
        lags = (_gather_lags(series, rows, lag_count, delay) - library.values[0]) / library.scales
        return lags[..., library.active_channels].reshape(len(rows), -1)

    tree = KDTree(embed_rows(library, rows), leafsize=64, balanced_tree=False, compact_nodes=False)
    positions = rows[tree.query(embed_rows(origins.series, origins.rows))[1]]
    stops = np.array([library.get_span(row).stop for row in positions])

    def forecast_block(indices: Ints, steps: int) -> Floats:
        successors = np.minimum(positions[indices] + np.arange(steps)[:, None], stops[indices] - 1)
        positions[indices] += steps
        return library.values[successors]

    return forecast_block


def _gather_lags(series: ScaledSeries, rows: Ints, lag_count: int, delay: int) -> Floats:
    """Return the values before each row, latest first, with shape (rows, lags, channels)."""
    return series.values[rows[:, None] - 1 - delay * np.arange(lag_count)]


def _sample_library_rows(series: ScaledSeries, washout: int, tail: float, count: int) -> Ints:
    """Sample `count` rows, excluding each trajectory's `washout` and its last fraction `tail`."""
    spans = series.find_usable_spans(0, washout)
    rows = np.concatenate([np.arange(s.start, s.stop - int(tail * len(s))) for s in spans])
    return rows[sample_rows(len(rows), count)]


def _count_history_rows(origins: ForecastOrigins) -> int:
    """Return the length of the shortest history of any origin."""
    return min(row - origins.series.get_span(row).start for row in origins.rows.tolist())
