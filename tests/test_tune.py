import io
import json

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import pullback as pb

HENON = pb.trajectory(pb.catalog.henon(), 5000, rng=0)
NOISY = HENON[:, 0] + 0.003 * np.random.default_rng(0).normal(size=5000)
SMALL = {"units": 40, "budget": 10}


@pytest.fixture(scope="module")
def clean():
    return pb.tune(HENON, units=100, budget=16)


@pytest.fixture(scope="module")
def noisy():
    return pb.tune(NOISY, **SMALL)


def test_clean_data_give_long_forecasts_and_the_published_spectrum(clean):
    assert (clean.forecast.verdict, clean.climate.verdict) == ("better", "holds")
    assert clean.forecast.horizon.steps * 0.4192 > 20
    np.testing.assert_allclose(clean.spectrum, [0.4192, -1.6232], rtol=0.03)


def test_every_trial_is_kept_and_pruning_uses_the_initial_trials_spectrum(clean):
    assert [trial.number for trial in clean.trials] == list(range(16))
    assert clean.threshold == pytest.approx(-1.6232, rel=0.03)
    inflated = [trial for trial in clean.trials if trial.outcome == "inflated"]
    assert min(trial.exponent for trial in inflated) > clean.threshold
    assert {trial.score for trial in inflated} == {None}
    unpruned = pb.tune(HENON, units=30, budget=6, screen=False)
    assert {trial.outcome for trial in unpruned.trials} <= {"validated", "dropped"}


def test_the_horizon_equals_the_valid_time_of_separate_forecasts(noisy):
    valid_steps = []
    for row in 4000 + np.linspace(0, 750, 41).astype(int)[:-1]:
        errors = np.abs(noisy.best.forecast(NOISY[:row], 200)[:, 0] - NOISY[row : row + 200])
        valid_steps.append(np.argmax(errors > 0.4 * NOISY.std()))
    assert noisy.forecast.horizon.each.tolist() == valid_steps
    assert noisy.forecast.horizon.steps == np.median(valid_steps)


def test_the_recipe_rebuilds_the_network(noisy):
    training = NOISY[:4000]
    rebuilt = pb.drive(pb.ESN.random(**noisy.recipe), (training - training.mean()) / training.std())
    np.testing.assert_allclose(rebuilt, pb.drive(noisy.best.network, training), atol=1e-9)


def test_the_held_out_rows_and_the_thread_count_affect_only_the_verdicts(noisy):
    corrupted = np.r_[NOISY[:4000], 3 + np.random.default_rng(1).permutation(NOISY[4000:])]
    with pb.threads(1):
        other = pb.tune(corrupted, **SMALL)
    assert other.trials == noisy.trials
    bands = [result.best.band(NOISY, 50) for result in (noisy, other)]
    np.testing.assert_array_equal(*([band.values, band.low, band.high] for band in bands))
    assert other.climate.verdict == "differs"
    assert other.forecast.verdict != "better"


def test_the_prediction_interval_covers_fresh_data_as_measured(noisy):
    fresh = pb.trajectory(pb.catalog.henon(), 3000, rng=5)[:, :1]
    fresh += 0.003 * np.random.default_rng(5).normal(size=fresh.shape)
    inside = []
    for row in range(200, 2900, 30):
        band, actual = noisy.best.band(fresh[:row], 20), fresh[row : row + 20]
        inside.append((band.low <= actual) & (actual <= band.high))
    low, high = noisy.best.coverage.interval
    assert low <= np.mean(inside) <= high
    assert np.mean(inside) > 0.92
    assert np.mean(inside, axis=0).min() > 0.8  # at each step ahead


def test_the_prediction_interval_of_clean_data_covers_fresh_data(clean):
    fresh, inside = pb.trajectory(pb.catalog.henon(), 9000, rng=5), []
    for row in range(200, 8900, 100):
        band, actual = clean.best.band(fresh[:row], 100), fresh[row : row + 100]
        inside.append((band.low <= actual) & (actual <= band.high))
    low, high = clean.best.coverage.interval
    assert 0.7 < low <= np.mean(inside) <= high
    assert np.mean(inside) > 0.95


@pytest.mark.parametrize("system", [pb.catalog.logistic(r=3.8), pb.catalog.henon(a=1.35)], ids=repr)
def test_the_coverage_interval_holds_for_shorter_forecasts(system):
    model = pb.tune(pb.trajectory(system, 4000, rng=1), units=50, budget=6).best
    fresh, steps, inside = pb.trajectory(system, 9000, rng=2), model.coverage.steps, []
    for row in range(200, len(fresh) - steps, 150):
        band, actual = model.band(fresh[:row], steps), fresh[row : row + steps]
        inside.append((band.low <= actual) & (actual <= band.high))
    low, high = model.coverage.interval
    for length in (steps // 3, 2 * steps // 3, steps):
        assert 0.7 < low <= np.mean(np.array(inside)[:, :length]) <= high
    # On clean data `high` is 1, the coverage of short forecasts, so it does not test `share`.
    assert np.mean(inside) == pytest.approx(model.coverage.share, abs=0.02)


def test_units_and_constant_channels_do_not_change_the_horizon(noisy):
    other = pb.tune(np.column_stack([1e6 + 1e-2 * NOISY, np.full(5000, 7.0)]), **SMALL)
    assert other.forecast.horizon.steps == pytest.approx(noisy.forecast.horizon.steps, abs=2)
    assert "Channel 1" in other.recording.notes[0]


def test_several_trajectories_are_not_joined():
    runs = [pb.trajectory(pb.catalog.henon(), 400, rng=seed) for seed in range(12)]
    assert pb.tune(runs, units=80, budget=4).forecast.horizon.steps > 40


@pytest.mark.parametrize("draw", ["normal", "uniform", "exponential", "standard_cauchy"])
def test_white_noise_is_unpredictable(draw):
    result = pb.tune(getattr(np.random.default_rng(0), draw)(size=3000), **SMALL)
    assert result.forecast.verdict == "unpredictable"
    assert result.climate.verdict != "holds"


def test_linear_noise_gives_the_network_no_lead():
    walk = np.cumsum(np.random.default_rng(0).normal(size=4000))
    result = pb.tune(walk, **SMALL)
    assert result.forecast.verdict in ("no_better", "worse")
    assert result.climate.verdict != "holds"


def test_a_baseline_that_wins_is_named():
    waves = sum(np.sin(rate * np.arange(4000)) for rate in (0.2, 0.53, 0.9, 1.7, 2.3))
    skill = pb.tune(waves, units=3, budget=4).forecast
    assert skill.verdict == "worse"
    assert skill.reason.startswith("a linear autoregression wins")
    censored = skill.baselines["autoregression"]
    assert censored.at_least
    assert censored.interval[1] == np.inf
    assert "or more" in str(censored)


@pytest.mark.parametrize("row", [700, 4700])
def test_an_outlier_does_not_set_the_error_scale(noisy, row):
    result = pb.tune(np.where(np.arange(5000) == row, 500, NOISY), **SMALL)
    assert 0.6 < result.forecast.horizon.steps / noisy.forecast.horizon.steps < 1.3
    assert result.forecast.verdict != "unpredictable"
    assert f"sample {row:,}" in str(result)


@pytest.mark.filterwarnings("ignore:this forecast cannot be trusted.*has a trend")
def test_the_horizon_of_a_nonstationary_series_is_that_of_its_forecasts():
    drifting = np.sin(0.3 * np.arange(2000)) + 0.002 * np.arange(2000)
    result, valid_steps = pb.tune(drifting, units=30, budget=4), []
    for row in 1600 + np.linspace(0, 300, 41).astype(int)[:-1]:
        errors = np.abs(result.best.forecast(drifting[:row], 2000 - row)[:, 0] - drifting[row:])
        valid_steps.append(np.argmax(np.r_[errors, np.inf] > 0.4 * drifting.std()))
    assert result.forecast.horizon.each.tolist() == valid_steps
    assert "detrend option" in result.notes[0]


def test_a_channel_of_noise_does_not_hide_a_predictable_one():
    mixed = np.column_stack([np.random.default_rng(0).normal(size=2000), HENON[:2000, 0]])
    assert (
        "channel 1 (counting from 0) may be" in pb.tune(mixed, units=30, budget=4).forecast.reason
    )


def test_the_laser_is_forecast_and_its_closed_loop_is_stable(data):
    result = pb.tune(np.loadtxt(data / "laser.txt")[:10_000])
    assert result.forecast.horizon.steps > max(76, result.forecast.baselines["analogue"].steps)
    assert result.climate.verdict not in ("dies", "diverges")


@pytest.mark.parametrize(
    ("series", "options", "message"),
    [
        (HENON[:50], {}, "too short|at least"),
        (np.ones(1000), {}, "constant"),
        (1e-320 * HENON, {}, "smaller units"),
        (HENON, {"budget": 0}, "budget must be at least 1"),
        (HENON, {"family": "nvar"}, "family must be one of"),
        (HENON, {"units": 10**6}, "units must be at most"),
    ],
)
def test_bad_input_is_refused(series, options, message):
    with pytest.raises(pb.InputError, match=message):
        pb.tune(series, **options)


@pytest.mark.parametrize(
    ("name", "key", "text", "x_label"),
    [
        ("tuning", "trials", "Climate: holds.", "trial"),
        ("skill", "baselines", "better: the network beats every baseline", "lead time, steps"),
        ("horizon", "at_least", "steps (95% interval", "lead time, steps"),
        ("climate", "distribution", "holds: a closed-loop rollout", "frequency, cycles per step"),
        ("band", "low", "30 steps; the 95% prediction interval", "steps after the history"),
    ],
)
def test_results_serialise_print_and_plot(clean, name, key, text, x_label):
    result = {
        "tuning": clean,
        "skill": clean.forecast,
        "horizon": clean.forecast.horizon,
        "climate": clean.climate,
        "band": clean.best.band(HENON, 30),
    }[name]
    assert key in json.loads(json.dumps(result.to_dict(), allow_nan=False))
    assert text in str(result)
    ax = result.plot(Figure().subplots())
    assert ax.has_data()
    assert ax.get_xlabel() == x_label


def test_the_report_states_the_verdict(clean, tmp_path):
    pb.write_report(clean, tmp_path / "tuning.html")
    assert "forecasts better than the baselines" in (tmp_path / "tuning.html").read_text("utf-8")


@pytest.fixture(scope="module")
def directory(run_command, tmp_path_factory):
    """A file with special characters in its column names, and what `tune` wrote for two."""
    directory = tmp_path_factory.mktemp("tune")
    columns = {"t": 0.5 * np.arange(5000), "=1+x": 20 + HENON[:, 0], "<b>y</b>": HENON[:, 1]}
    pd.DataFrame(columns | {"z": HENON[::-1, 0]}).to_csv(directory / "in.csv", index=False)
    arguments = "--column", 3, "--column", 2, "--units", 60, "--budget", 4, "--out", directory
    process = run_command("tune", directory / "in.csv", *arguments, "--json")
    assert json.loads(process.stdout) == json.loads((directory / "tuning.json").read_text("utf-8"))
    return directory


def test_the_command_forecasts_the_models_columns_by_name(run_command, directory, tmp_path):
    arguments = (
        "forecast",
        directory / "in.csv",
        "--model",
        directory / "model.npz",
        "--rows",
        "2:4501",
    )
    stdout = run_command(*arguments, "--steps", 12).stdout
    table = pd.read_csv(io.StringIO(stdout))
    assert list(table)[:3] == ["step", "time_ahead", "<b>y</b>"]
    assert "'=1+x_low_95" in table
    np.testing.assert_allclose(table.time_ahead, 0.5 * np.arange(1, 13))
    np.testing.assert_allclose(table["'=1+x"], 20 + HENON[4500:4512, 0], atol=1e-3)
    for _ in range(2):
        assert run_command(*arguments, "--steps", 12, "--out", tmp_path).returncode == 0
    assert (tmp_path / "forecast.csv").read_text("utf-8") == stdout
    assert "<b>y" not in (directory / "tuning.html").read_text("utf-8")
    assert "<b>y" not in (tmp_path / "forecast.svg").read_text("utf-8")


def test_the_command_tunes_first_if_it_has_no_model(run_command, tmp_path):
    np.savetxt(tmp_path / "noise.txt", np.random.default_rng(0).normal(size=1000))
    arguments = "--units", 10, "--budget", 3, "--steps", 5, "--out", tmp_path, "--json"
    document = json.loads(run_command("forecast", tmp_path / "noise.txt", *arguments).stdout)
    assert document["tuning"]["forecast"]["verdict"] == "unpredictable"
    assert np.all(np.array(document["low"]) < -1.5)
    assert (tmp_path / "model.npz").exists()


def test_a_distribution_shift_retrains_the_network_on_all_rows(run_command, tmp_path):
    walk = np.cumsum(np.random.default_rng(0).normal(size=2000))
    walk[1600:] += 0.5 * np.minimum(np.arange(400), 250)
    np.savetxt(tmp_path / "walk.txt", walk)
    arguments = "forecast", tmp_path / "walk.txt", "--steps", 30
    process = run_command(*arguments, "--units", 30, "--budget", 4, "--out", tmp_path)
    table = pd.read_csv(tmp_path / "forecast.csv")
    assert "trained again" in process.stderr
    assert np.abs(table["column 1"][:3] - walk[-1]).max() < 8
    assert "has a trend" in process.stderr
    assert table["column 1_high_95"].max() > walk.max() + 1
    for command in (arguments, ("diagnose", tmp_path / "walk.txt")):
        process = run_command(*command, "--model", tmp_path / "model.npz")
        assert process.returncode == 2
        assert "the signal has drifted" in process.stderr


def test_diagnose_takes_the_input_exponents_from_a_model(run_command, directory):
    arguments = "--column", 2, "--column", 3, "--model", directory / "model.npz", "--json"
    document = json.loads(run_command("diagnose", directory / "in.csv", *arguments).stdout)
    np.testing.assert_allclose(document["input"]["exponents"], [0.8384, -3.2464], rtol=0.03)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--dt", 2], "time step of 0.5"),
        (["--column", "z"], "select the model's columns"),
        (["--steps", 0], "--steps"),
    ],
)
def test_a_model_that_does_not_match_the_file_is_refused(
    run_command, directory, arguments, message
):
    process = run_command(
        "forecast", directory / "in.csv", "--model", directory / "model.npz", *arguments
    )
    assert process.returncode == 2
    assert message in process.stderr
    assert not process.stdout
