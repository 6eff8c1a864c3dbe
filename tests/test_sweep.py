"""`sweep` and `load_sweep`: measures, determinism, resumption and validation."""

import json
import random
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from signals import simulate_orbit
from sweeping import (
    SERIES,
    STORED_SWEEP,
    LoggingMeasure,
    build_gain,
    crash_at_gain_3,
    measure_product,
    run_sweep,
)

import pullback as pb
from pullback._sweep.grid import build_grid
from pullback._sweep.plan import Plan


def test_each_built_in_measure_agrees_with_diagnose():
    u, fixed = simulate_orbit("henon", 3000), {"units": 8, "input_scale": 0.1}
    measures = ["diagnosis", "echo_state", "echo_index", "dimension", "exponents", "horizon"]
    vary = {"spectral_radius": [0.1, 4.0]}
    results = pb.sweep(u, vary, fixed=fixed, seeds=[5], measures=measures, dt=0.5, jobs=1)
    network = pb.ESN.random(inputs=2, spectral_radius=0.1, bias_scale=0.3, rng=5, **fixed)
    expected = pb.diagnose((u - u.mean(axis=0)) / u.std(axis=0), network, dt=0.5)

    stable = results.sel(spectral_radius=0.1).squeeze()
    assert (stable.verdict, stable.verdict_reason) == ("faithful", "")
    assert (stable.echo_state, stable.echo_index) == ("yes", 1)
    assert stable.washout == expected.echo_state.washout
    estimate = expected.states.dimension
    actual = [stable.dimension, stable.dimension_low, stable.dimension_high]
    assert np.allclose(actual, [estimate.value, *estimate.interval], atol=1e-3)
    assert stable.dimension_low < 1.21 < stable.dimension_high
    exponents = [stable[f"exponent_{k}"] for k in range(1, 9)]
    assert np.allclose(exponents, expected.conditional.exponents)
    assert 0 < stable.horizon_low <= stable.horizon <= stable.horizon_high
    assert stable.horizon_status == "ok"

    chaotic = results.sel(spectral_radius=4.0).squeeze()
    assert (chaotic.verdict, chaotic.dimension_status) == ("no_echo_state", "skipped")
    assert np.isnan(chaotic.dimension)
    assert "echo state" in chaotic.dimension_reason.item()
    assert chaotic.status == "ok"
    assert not chaotic.horizon > 1  # It may be NaN.


def test_a_censored_horizon_and_an_undetermined_verdict_are_flagged():
    noise = np.random.default_rng(0).normal(size=2000)
    inputs = {"sine": np.sin(0.3 * np.arange(2000)), "noise": noise}
    vary = {"units": np.linspace(20, 20, 1)}  # integer-valued floats
    results = pb.sweep(inputs, vary, measures=["horizon", "diagnosis"], jobs=1).squeeze()
    assert results.horizon_status.values.tolist() == ["at_least", "ok"]
    assert results.verdict[1] == "undetermined"
    assert "noise" in results.verdict_reason[1].item()


def test_trajectories_are_not_concatenated():
    trajectories = np.split(simulate_orbit("henon", 3000), [1400])[::-1]
    measures = ["echo_state", "echo_index", "exponents", lambda network, u: [*map(len, u)]]
    linear = {"units": 1, "activation": "identity", "spectral_radius": 0.5}
    results = pb.sweep(trajectories, fixed=linear, measures=measures).squeeze()
    assert (results.value_1, results.value_2) == (1600, 1400)
    assert (results.echo_state, results.echo_index) == ("yes", 1)
    assert np.isclose(results.exponent_1, np.log(0.5))


def test_the_input_of_a_user_network_is_not_standardised():
    """x <- tanh(2 x + u) has two stable fixed points if u < 0.5328, and one otherwise."""
    inputs = {"weak": np.full(600, 0.4), "strong": np.full(600, 0.7)}
    results = pb.sweep(
        inputs,
        {"w": [0.5, 2]},
        network=lambda w: pb.ESN([[w]], [[1.0]]),
        measures=["echo_index", "echo_state"],
        jobs=1,
    ).squeeze()
    assert results.echo_index.values.tolist() == [[1, 2], [1, 1]]
    assert results.echo_state.values.tolist() == [["yes", "no"], ["yes", "yes"]]


def test_a_factory_with_kwargs_receives_rng():
    results = run_sweep([1], network=lambda **keywords: build_gain(**keywords), seeds=[7])
    assert results.drawn.item() == np.random.default_rng(7).random()


def test_a_factory_parameter_may_share_a_name_with_an_internal_argument():
    results = pb.sweep(
        SERIES,
        fixed={"function": 2, "description": 3},
        network=lambda function, description: function * description,
        measures=lambda network, series: network,
    )
    assert results.value.item() == 6


def test_results_are_independent_of_worker_count_and_grid_order():
    serial = run_sweep([1, 2, 3.5], seeds=3, jobs=1)
    assert (serial.total == 10 * serial.k).all()
    expected_draws = [np.random.default_rng(seed).random() for seed in range(3)]
    assert serial.drawn[0, 0].values.tolist() == expected_draws
    assert len(np.unique(serial.noise)) == 9
    shuffled = run_sweep([9, 3.5, 2.0, 1], seeds=[2, 7, 1, 0], jobs=2)
    xr.testing.assert_identical(shuffled.sel(k=serial.k, seed=serial.seed), serial)


def test_global_generators_are_reseeded_for_each_job():
    results = run_sweep(
        [1, 2, 3],
        network=lambda k: np.random.rand(),  # noqa: NPY002
        measures=lambda network, series: [network, random.random()],
        seeds=[7],
    )
    assert (results.value_1 == np.random.RandomState(7).rand()).all()
    assert (results.value_2 == random.Random(7).random()).all()


def test_the_torch_generator_is_reseeded_for_each_job(optional):
    torch = optional("torch")
    results = run_sweep([1, 2], network=lambda k: torch.rand(1), measures=lambda w, u: w[0], jobs=1)
    assert (results.value == torch.rand(1, generator=torch.Generator().manual_seed(0)).item()).all()


def test_a_csv_file_with_many_columns_is_overwritten_on_resumption(tmp_path):
    for values in ([1], [1, 2]):
        run_sweep(values, measures=lambda network, u: {"memory": [1] * 200}, out=tmp_path, jobs=1)
    assert pd.read_csv(tmp_path / "results.csv").memory_200.tolist() == [1, 1]


def test_a_wider_grid_computes_only_new_points_and_the_output_files_agree(tmp_path):
    log, directory = LoggingMeasure(tmp_path / "log"), tmp_path / "out"
    run_sweep([1, 2], measures=log, out=directory, jobs=1)
    (directory / "notes.txt").write_text("mine")
    widened = run_sweep([0, 2.0, 1], measures=log, out=directory)
    repeated = run_sweep([0, 2.0, 1], measures=log, out=directory)
    assert log.read_gains() == [1, 2, 0]
    assert (directory / "notes.txt").read_text() == "mine"
    xr.testing.assert_identical(repeated, widened)
    xr.testing.assert_identical(pb.load_sweep(directory), widened)
    with xr.open_dataset(directory / "results.nc") as saved:
        xr.testing.assert_equal(saved, widened)
        assert json.loads(saved.attrs["provenance"])["inputs"]["series"]["rows"] == 5
    table = pd.read_csv(directory / "results.csv")
    assert table.k.tolist() == [0, 2, 1]
    assert table.total.tolist() == [0, 20, 10]
    assert np.allclose(table.noise, widened.noise.squeeze(), rtol=1e-14, atol=0)


def test_changed_data_or_code_invalidates_stored_results(tmp_path):
    def create_measure(factor):
        return lambda network, series: factor * network[0] * series.sum()

    def compute_value(factor, **options):
        return run_sweep([1], measures=create_measure(factor), out=tmp_path, **options).value.item()

    assert compute_value(1) == 10
    assert compute_value(1, inputs=SERIES + 1) == 15
    assert compute_value(2) == 20
    assert pb.load_sweep(tmp_path).value.item() == 20


def test_failed_jobs_are_recorded_and_retried_without_stopping_the_others(tmp_path):
    marker_path = str(tmp_path / "fixed")

    def measure_point_or_raise(network, series, rng):
        k = network[0]
        series[:] = 0 if k == 0 else series  # The next job must not see this write.
        if k == 1 and not Path(marker_path).exists():
            raise ZeroDivisionError("no\0good")
        invalid_value = {2: object(), 4: {"k": 1}}.get(k)
        return invalid_value or crash_at_gain_3(network, series, rng)

    options = {"measures": measure_point_or_raise, "out": tmp_path / "out"}
    results = run_sweep(range(300), jobs=1, **options).squeeze()
    assert np.flatnonzero(results.status == "failed").tolist() == [1, 2, 3, 4]
    assert (results.total[5:] == 10 * results.k[5:]).all()
    reasons = results.reason.values
    line = measure_point_or_raise.__code__.co_firstlineno + 4
    assert reasons[1] == f"ZeroDivisionError: no good (in measure_point_or_raise, line {line})"
    assert "got object" in reasons[2]
    assert "worker died" in reasons[3]
    assert "two columns are named k" in reasons[4]
    Path(marker_path).touch()
    assert run_sweep([1], **options).total.item() == 10


def test_measures_may_return_strings_lists_and_missing_values():
    def measure_mixed_types(network, series):
        k = network[0]
        optional_column = {"late": True} if k else {}
        return {"pair": np.array([k, -np.inf]), "text": k or "none", **optional_column}

    inputs = {"a": SERIES, "duplicate": SERIES}
    results = run_sweep([0, 2], measures=measure_mixed_types, inputs=inputs, jobs=1).squeeze()
    assert list(results) == ["pair_1", "pair_2", "text", "late", "status", "reason"]
    assert results.text.values.tolist() == [["none", "2"]] * 2
    assert np.array_equal(results.late, [[np.nan, 1]] * 2, equal_nan=True)
    assert (results.pair_2 == -np.inf).all()


def test_a_script_needs_no_main_guard_and_resumes_until_its_module_is_edited(tmp_path):
    (tmp_path / "study.py").write_text(
        "import helper, pullback as pb\n"
        "def measure(k, series):\n"
        "    print('computing')\n"
        "    return helper.scale(k)\n"
        "results = pb.sweep([0], {'k': [3]}, network=lambda k: k, measures=measure, out='out')\n"
        "print(results.measure.item())\n"
    )

    def run_script(factor):
        (tmp_path / "helper.py").write_text(f"def scale(k):\n    return k * {factor}\n")
        command = [sys.executable, "-B", "study.py"]
        process = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
        return process.stdout, process.stderr

    assert run_script("2") == ("6.0\n", "computing\n")
    assert run_script("2  # the same") == ("6.0\n", "")
    assert run_script("5") == ("15.0\n", "computing\n")


def test_a_sobol_sample_is_stratified_and_extends_a_smaller_one():
    def draw_sample(count, ranges):
        return build_grid(["a"], None, ranges, count, None, 1, 0).sample

    ranges = {"leak": (0, 1), "input_scale": (0.01, 100, "log"), "units": (10, 20)}
    small, large = draw_sample(5, ranges), draw_sample(64, dict(reversed(ranges.items())))
    assert {name: values[:5] for name, values in large.items()} == small
    assert np.histogram(large["leak"], 64, (0, 1))[0].tolist() == [1] * 64
    assert np.histogram(np.log10(large["input_scale"]), 4, (-2, 2))[0].tolist() == [16] * 4
    assert set(large["units"]) == set(range(10, 21))


def test_sampled_parameters_share_one_dimension():
    functions = {"network": build_gain, "measures": measure_product}
    results = pb.sweep(SERIES, sample={"k": (1, 2)}, samples=3, **functions)
    assert results.total.dims == ("input", "sample", "seed")
    assert (results.total == 10 * results.k).all()


AXIS = st.lists(st.integers(-9, 9), min_size=1, max_size=4, unique=True)


@given(AXIS, AXIS, st.integers(1, 3))
def test_grid_points_are_row_major_and_their_keys_ignore_the_order(first, second, seeds):
    def index_points_by_key(vary):
        grid = build_grid(["u"], vary, None, None, None, seeds, 0)
        plan = Plan(grid, "settings", {"u": "hash"}, {})
        return {
            plan.compute_key(point): (point.parameters["a"], point.parameters["b"], point.seed)
            for point in map(grid.get_point, range(len(grid)))
        }

    points = index_points_by_key({"a": first, "b": second})
    assert [*points.values()] == [(a, b, s) for a in first for b in second for s in range(seeds)]
    assert index_points_by_key({"b": np.array(second[::-1], float), "a": first}) == points


GENERATOR, LOCK = np.random.default_rng(0), threading.Lock()
INVALID_ARGUMENTS = {
    "'spectral_raduis' is not .* did you mean spectral_radius": {"vary": {"spectral_raduis": [1]}},
    "'leek' is not": {"fixed": {"leek": 0.5}},
    "'gian' is not .* did you mean gain": {"vary": {"gian": [1]}, "network": lambda gain=1: gain},
    "missing a required argument: 'k'": {"network": build_gain},
    "network must be a function .* got 3": {"network": 3},
    "axis units is empty": {"vary": {"units": []}},
    "axis leak must be a list": {"vary": {"leak": 0.5}},
    "axis leak has 0.5 twice": {"vary": {"leak": [0.5, 0.5]}},
    "mixes numbers and text": {"vary": {"leak": [0.5, "x"]}},
    "finite number": {"vary": {"leak": [np.nan]}},
    "leak must be above 0 and at most 1, (not|got) 2": {"vary": {"leak": [0.5, 2]}},
    "units must be (a whole number|an integer)": {"vary": {"units": [5, 7.5, 9]}},
    "activation must be one of": {"vary": {"activation": ["tanh", "than"]}},
    "either spectral_radius or norm": {"vary": {"norm": [1]}, "fixed": {"spectral_radius": 1}},
    "in both vary and fixed": {"vary": {"leak": [1]}, "fixed": {"leak": 1}},
    "seeds sets the seeds": {"vary": {"seed": [1]}},
    "2 seeds need a network with a parameter rng": {"network": lambda: None, "seeds": 2},
    "seeds must be at least 1": {"seeds": 0},
    "3,000,000,000,000,000,000,000 cells": {"vary": {"units": range(10**21)}, "seeds": 3},
    "2,000,000 samples": {"sample": {"leak": (0.1, 1)}, "samples": 2_000_000},
    "must be given together; .* samples=None": {"sample": {"leak": (0.1, 1)}},
    "must be increasing, got 1 to 0.1": {"sample": {"leak": (1, 0.1)}, "samples": 2},
    "did you mean dimension": {"measures": ["dimensions"]},
    "measure value.* cannot be called": {"measures": lambda network: 0},
    "shared random generator GENERATOR": {"network": lambda: GENERATOR.random()},
    "cannot be sent to a worker": {"measures": lambda network, series: LOCK.locked()},
    r"at least 1 input, got \[\]": {"inputs": []},
    "the input series: .* too short": {"inputs": SERIES},
    "jobs must be at least 1": {"jobs": 0},
}


@pytest.mark.parametrize("message", INVALID_ARGUMENTS)
def test_an_invalid_argument_is_rejected_before_any_file_is_written(message, tmp_path):
    arguments = {"inputs": simulate_orbit("henon", 3000)} | INVALID_ARGUMENTS[message]
    with pytest.raises(pb.InputError, match=message):
        pb.sweep(**arguments, out=tmp_path / "out")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("name", ["results.csv", "results.nc", "cells.jsonl"])
def test_a_file_from_another_program_is_not_overwritten(name, tmp_path):
    (tmp_path / name).write_text("a,b\n1,2\n")
    with pytest.raises(pb.InputError, match="not written by pullback"):
        run_sweep([1], out=tmp_path)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [(name, "a,b\n1,2\n")]


def test_a_store_of_version_1_opens():
    """Never regenerate the stored files. The network was x <- w x + u, with exponent log w."""
    results = pb.load_sweep(STORED_SWEEP).sel(input="ramp")
    expected_status = [["ok", "ok"], ["ok", "ok"], ["failed", "failed"], ["ok", "pending"]]
    assert results.status.values.tolist() == expected_status
    assert np.allclose(results.exponent_1.sel(w=[0.25, 0.5]).T, np.log([0.25, 0.5]))
    assert results.echo_state.sel(seed=0).values.tolist() == ["yes", "yes", "", "yes"]
    assert results.exponent_1.sel(w=0, seed=0) == -np.inf
    assert results.reason.sel(w=-1, seed=0) == "ValueError: w is negative"


def test_keys_match_those_of_release_0_1_0(tmp_path, monkeypatch):
    """Keys include the release, so it is pinned. The input's standardisation is exact."""
    monkeypatch.setattr("pullback._sweep.runner.version", lambda name: "0.1.0")
    series = np.tile([-1.0, 1.0], 500)
    pb.sweep(series, fixed={"units": 2, "leak": 0.5}, measures="echo_state", out=tmp_path)
    last_line = (tmp_path / "cells.jsonl").read_text().splitlines()[-1]
    assert json.loads(last_line)["record"]["key"] == "6b3f1afee89b6d93e196093aa6f7e522"


def test_a_directory_without_a_store_is_rejected(tmp_path):
    with pytest.raises(pb.InputError, match=r"folder must hold a sweep's cells\.jsonl"):
        pb.load_sweep(tmp_path)


def test_a_newer_format_version_is_rejected_and_left_unchanged(tmp_path):
    newer = (STORED_SWEEP / "cells.jsonl").read_text().replace('"version": 1}', '"version": 2}', 1)
    (tmp_path / "cells.jsonl").write_text(newer)
    with pytest.raises(pb.InputError, match="format version 2"):
        pb.load_sweep(tmp_path)
    with pytest.raises(pb.InputError, match="format version 2"):
        run_sweep([1], out=tmp_path)
    assert (tmp_path / "cells.jsonl").read_text() == newer
