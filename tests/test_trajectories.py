"""Multiple trajectories: no step crosses a boundary, and only one attractor is pooled."""

import json

import numpy as np
import pandas as pd
import pytest
from signals import make_linear_esn, simulate_autoregression, simulate_orbit

import pullback as pb
from pullback._diagnosis.projection import _iterate_state_blocks
from pullback._series.autocorrelation import compute_autocorrelation
from pullback._series.time_series import TimeSeries

HENON = simulate_orbit("henon", 10_000)[:, :1]
LORENZ = simulate_orbit("lorenz", 15_000, dt=0.05)


def shuffle_segments(series, count):
    """Split and permute `series`, so that every boundary is a discontinuity."""
    segments = np.array_split(series.reshape(len(series), -1), count)
    return [
        segments[k] for k in np.random.default_rng(0).permutation(count)[:: -1 if count == 2 else 1]
    ]


@pytest.mark.parametrize("count", [2, 10, 100])
@pytest.mark.parametrize(
    ("series", "dt", "dimension", "exponent"),
    [(HENON, None, 1.21, 0.4192), (LORENZ[:, 0], 0.05, 2.05, 0.906)],
    ids=["henon", "lorenz"],
)
def test_pooled_segments_give_the_known_dimension_and_exponent(
    series, dt, dimension, exponent, count
):
    segments = shuffle_segments(series, count)
    low, high = pb.series_dimension(segments).interval
    assert 0.9 * dimension < low < dimension < high < 1.1 * dimension
    result = pb.largest_exponent(segments, dt=dt)
    assert result.interval[0] < exponent < result.interval[1]
    assert result.value == pytest.approx(exponent, rel=0.12)


@pytest.mark.parametrize("count", [2, 10, 100])
def test_segmented_noise_and_random_walks_are_refused(count):
    rng = np.random.default_rng(count)
    assert pb.series_dimension(shuffle_segments(rng.normal(size=3000), count)).status == "noise"
    for segments in (
        shuffle_segments(rng.normal(size=10_000).cumsum(), count),
        rng.normal(size=(count, 10_000 // count, 1)).cumsum(axis=1),
        shuffle_segments(
            simulate_autoregression(rng, 4000, 1.998 * np.cos(0.3), -(0.999**2)), count
        ),
    ):
        assert pb.largest_exponent(segments).value is None


@pytest.mark.parametrize(("count", "other_count"), [(2, 1), (10, 1), (10, 5), (50, 25)])
def test_trajectories_with_other_parameters_are_identified_and_not_pooled(count, other_count):
    segments, others = (
        np.split(x, count) for x in (HENON, simulate_orbit("henon", 10_000, a=1.2)[:, :1])
    )
    segments[1 : 2 * other_count : 2] = others[:other_count]
    result = pb.series_dimension(segments)
    assert result.status == "nonstationary"
    different = set(range(1, 2 * other_count, 2))
    assert set(result.tests.drift.apart) in (different, set(range(count)) - different)
    assert pb.largest_exponent(segments).value is None


def test_point_sets_with_other_parameters_are_not_pooled():
    assert pb.dimension([LORENZ, simulate_orbit("lorenz", 15_000, dt=0.05, rho=35)]).value is None
    low, high = pb.dimension(shuffle_segments(LORENZ, 10)).interval
    assert low < 2.05 < high


def test_a_trend_common_to_all_trajectories_is_detected():
    segments = [values + np.linspace(0, 1, len(values))[:, None] for values in np.split(HENON, 20)]
    result = pb.drift_test(segments)
    assert result.drifts
    assert not result.apart


def test_overlapping_windows_are_refused():
    result = pb.series_dimension([HENON[k : k + 1000] for k in range(0, 9000, 500)])
    assert result.value is None
    assert "same rows" in result.reason


def test_short_trajectories_are_refused_with_the_cause():
    assert (
        "too short"
        in pb.series_dimension(shuffle_segments(simulate_orbit("lorenz")[:, 0], 500)).reason
    )
    with pytest.raises(pb.InputError, match="at least 16 rows each"):
        pb.diagnose(shuffle_segments(HENON, 2000))


def test_very_short_trajectories_do_not_affect_the_estimate():
    result = pb.diagnose([HENON[:1], HENON[10:6000], HENON[7000:7003]], make_linear_esn(0.05))
    assert result.input_dimension.value == pytest.approx(1.21, abs=0.05)


def test_trajectories_are_periodic_only_with_equal_periods_and_amplitudes():
    wave = np.sin(np.arange(6000) / 7)[:, None]
    assert pb.periodicity(shuffle_segments(wave, 4)).periods == pytest.approx(
        [14 * np.pi], rel=1e-4
    )
    for other in (2 * wave, np.sin(np.arange(6000) / 9)[:, None]):
        assert pb.periodicity([wave, other]).kind == "aperiodic"


def test_autocorrelation_excludes_pairs_across_trajectory_boundaries():
    series = TimeSeries.from_trajectories(
        np.random.default_rng(n).normal(size=(n, 2)) for n in (9, 30, 20)
    )
    segments = series.split_rows(series.values - series.values.mean(axis=0))
    products = [np.vstack([x[k:] * x[: max(len(x) - k, 0)] for x in segments]) for k in range(20)]
    expected = np.array([terms.mean() * (series.row_count - k) for k, terms in enumerate(products)])
    assert compute_autocorrelation(series)[:20] == pytest.approx(expected / expected[0])


def test_each_trajectory_has_its_own_surrogate():
    segments = [HENON[:500, 0], 10 + HENON[500:800, 0]]
    for original, surrogate in zip(segments, pb.surrogate(segments), strict=True):
        assert np.array_equal(np.sort(surrogate), np.sort(original))
        assert not np.array_equal(surrogate, original)


def test_each_trajectory_drives_the_network_from_the_zero_state():
    net, segments = (
        make_linear_esn(0.99),
        [HENON[:50].copy(), HENON[50:53].copy(), HENON[53:90].copy()],
    )
    times = np.r_[3:50:2, 53:90]
    separate = np.vstack([pb.drive(net, values) for values in segments])
    assert np.vstack(list(_iterate_state_blocks(net, segments, times))) == pytest.approx(
        separate[times]
    )


@pytest.mark.parametrize("count", [2, 50])
def test_diagnosis_of_segments_matches_that_of_the_full_series(count):
    net = pb.ESN.random(20, 3, spectral_radius=0.2, input_scale=0.01, rng=0)
    full, result = pb.diagnose(LORENZ, net), pb.diagnose(shuffle_segments(LORENZ, count), net)
    assert full.verdict == "faithful"
    assert result.verdict == "faithful"
    assert result.conditional.exponents[0] == pytest.approx(full.conditional.exponents[0], rel=0.02)
    assert result.to_dict()["input"]["trajectories"] == count


def test_one_trajectory_without_the_echo_state_property_sets_the_verdict():
    rng = np.random.default_rng(0)
    segments = [3 * rng.normal(size=(1000, 1)), 0.05 * rng.normal(size=(1000, 1))]
    result = pb.diagnose(segments, pb.ESN([[2.0]], [[1.0]]))
    assert result.verdict == "no_echo_state"
    assert result.echo_index.index == 2
    assert "trajectory 2" in result.echo_state.reason


def test_a_time_column_sets_dt_and_does_not_change_estimates():
    x = HENON[:3000, 0]
    table = pd.DataFrame({"time": 0.5 * np.arange(len(x)), "x": x})
    estimate = pb.series_dimension(table)
    assert estimate.interval == pb.series_dimension(x).interval
    assert pb.largest_exponent(table).value == pb.largest_exponent(x, dt=0.5).value
    assert pb.diagnose(table, make_linear_esn(0.05)).recording.dt == 0.5
    tests = (pb.drift_test, pb.periodicity, pb.choose_embedding)
    for result in (
        estimate,
        pb.surrogate_test(table, surrogates=2),
        *(test(table) for test in tests),
    ):
        assert any("time" in note for note in result.notes)


def test_commands_accept_multiple_files_and_a_network(tmp_path, run_command):
    for name, rows in zip("ab", shuffle_segments(simulate_orbit("henon", 6000), 2), strict=True):
        pd.DataFrame(rows, columns=["x", "y"]).assign(off=0).to_csv(tmp_path / f"{name}.csv")
    result = json.loads(run_command("dimension", "a.csv", "b.csv", "--json", cwd=tmp_path).stdout)
    assert result["input"]["trajectories"] == 2
    assert result["dimension"]["value"] == pytest.approx(1.21, abs=0.06)

    net = pb.ESN.random(10, 3, norm=0.05, input_scale=0.1, rng=0)
    np.savez(tmp_path / "<net>.npz", W=net.W, W_in=net.W_in)
    command = ["diagnose", "a.csv", "b.csv", "--network", "<net>.npz"]
    refused = run_command(*command, cwd=tmp_path)
    assert refused.returncode == 2
    assert "--column" in refused.stderr
    columns = [argument for name in ("x", "y", "off") for argument in ("--column", name)]
    result = json.loads(
        run_command(*command, *columns, "--out", "out", "--json", cwd=tmp_path).stdout
    )
    assert result["provenance"]["options"]["network"] == "<net>.npz"
    assert result["network"]["states"] == 10
    assert result["echo_state"]["verdict"] == "yes"
    assert "&lt;net&gt;.npz" in (tmp_path / "out" / "report.html").read_text()
