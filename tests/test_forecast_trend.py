"""`pullback forecast --detrend` forecasts the signal, and not only its remainder."""

import io

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import pullback as pb

STEPS = np.arange(605)
SIGNALS = pd.DataFrame(
    {
        "sales": 500 + STEPS / 2 + 20 * np.sin(STEPS / 2),
        "stock": -3 * STEPS + 50 * np.cos(STEPS / 2),
    },
    pd.Index(STEPS / 10, name="t"),
)


@pytest.mark.parametrize("tuned_first", [False, True])
def test_the_trend_is_added_back_to_the_forecast_and_its_interval(
    run_command, tmp_path, tuned_first
):
    SIGNALS[:600].to_csv(path := tmp_path / "trend.csv")
    options = ["--units", 40, "--budget", 4]
    if tuned_first:  # and applied to the columns in another order
        run_command("tune", path, "--detrend", "--out", tmp_path, *options, check=True)
        options = ["--model", tmp_path / "model.npz", "--column", "stock", "--column", "sales"]
    process = run_command("forecast", path, "--detrend", "--steps", 5, *options, check=True)
    table = pd.read_csv(io.StringIO(process.stdout))
    for suffix in "", "_low_95", "_high_95":
        assert_allclose(table[[f"sales{suffix}", f"stock{suffix}"]], SIGNALS[600:], atol=5)


def test_a_recording_keeps_the_line_that_was_subtracted():
    slope, intercept = np.polyfit(STEPS, SIGNALS, 1)
    assert_allclose(pb.as_series(SIGNALS, detrend=True).trend, [intercept + 604 * slope, slope])
