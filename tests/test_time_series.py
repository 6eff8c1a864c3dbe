"""TimeSeries, the conversion to it, and the standardiser."""

import numpy as np
import pytest

import pullback as pb
from pullback._series.conversion import as_time_series
from pullback._series.standardisation import Standardiser
from pullback._series.time_series import TimeSeries

SERIES = TimeSeries(np.arange(10.0)[:, None], ("x",), 0.5, starts=(0, 2, 7))


def test_spans_partition_the_rows():
    assert SERIES.spans == [range(2), range(2, 7), range(7, 10)]
    assert SERIES.lengths.tolist() == [2, 5, 3]
    assert SERIES.trajectory_indices.tolist() == [0, 0, 1, 1, 1, 1, 1, 2, 2, 2]
    assert SERIES.step_indices.tolist() == [0, 1, 0, 1, 2, 3, 4, 0, 1, 2]


@pytest.mark.parametrize("row", range(10))
def test_get_span_returns_the_span_that_contains_the_row(row):
    assert [SERIES.get_span(row)] == [span for span in SERIES.spans if row in span]


@pytest.mark.parametrize(
    ("start", "stop", "starts"),
    [(0, 7, (0, 2)), (2, None, (0, 5)), (1, 8, (0, 1, 6)), (-2, None, (0,))],
)
def test_slice_rows_shifts_the_trajectory_boundaries(start, stop, starts):
    part = SERIES.slice_rows(start, stop)
    np.testing.assert_array_equal(part.values, SERIES.values[start:stop])
    assert part.starts == starts
    assert part.dt == SERIES.dt


def test_row_selections_respect_trajectory_boundaries():
    assert SERIES.find_interior_rows(1, 1).tolist() == [3, 4, 5, 8]
    assert SERIES.find_usable_spans(5, 2) == [range(5, 7), range(9, 10)]


@pytest.mark.parametrize(
    ("data", "starts"),
    [
        (np.ones((6, 2)), (0,)),
        ([np.ones(3)] * 6, (0,)),
        ([np.ones(300)] * 2, (0, 300)),
        ([np.ones((3, 2)), np.ones((4, 2))], (0, 3)),
        (np.ones((2, 5, 1)), (0, 5)),
        ([SERIES, np.ones((4, 1))], (0, 2, 7, 10)),
    ],
)
def test_lists_are_classified_as_rows_or_trajectories(data, starts):
    assert as_time_series(data, "data").starts == starts


def test_trajectories_with_unequal_channel_counts_are_refused():
    with pytest.raises(pb.InputError, match=r"points must have equal channel counts, got \[2, 3\]"):
        pb.dimension([np.ones((300, 2)), np.ones((300, 3))])


@pytest.mark.parametrize("scale", [1e-200, 1, 1e200])
def test_standardiser_gives_z_scores_at_any_scale(scale):
    values = scale * np.random.default_rng(0).normal(3, 2, (100, 2))
    scores = Standardiser.fit(values).transform(values)
    np.testing.assert_allclose(scores.mean(axis=0), 0, atol=1e-12)
    np.testing.assert_allclose(scores.std(axis=0), 1)


def test_standardiser_maps_a_constant_column_to_zero():
    values = np.column_stack([np.arange(5.0), np.full(5, 7.0)])
    standardiser = Standardiser.fit(values)
    assert standardiser.standard_deviations[1] == 1
    np.testing.assert_array_equal(standardiser.transform(values)[:, 1], 0)
