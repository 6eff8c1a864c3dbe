"""`pullback sweep`, study files, and the report."""

import base64
import json
import os
import re
import signal
import subprocess

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from conftest import COMMAND
from matplotlib.colors import to_rgba
from signals import simulate_orbit
from sweeping import STORED_SWEEP, wait_until

import pullback as pb
from pullback._cli.options import DEFAULT_OPTIONS
from pullback._cli.study_file import SweepRequest, parse_parameter_flags
from pullback._report import sweep_figures
from pullback._report.sweep_layout import SweepLayout

UNSAFE_NAME = '=1+<img src=x onerror="go()">$\\frac{$'


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")
def test_the_command_resumes_after_ctrl_c_and_writes_its_files(tmp_path, run_command):
    np.save(source := tmp_path / "henon.npy", simulate_orbit("henon", 3000))
    flags = ["sweep", source, "--vary", "spectral_radius=0.2,0.6", "--vary", "units=10,20"]
    flags += ["--seeds", "6", "--out", (directory := tmp_path / "out")]
    process = subprocess.Popen([*COMMAND, *flags], stderr=subprocess.PIPE, start_new_session=True)
    store = directory / "cells.jsonl"
    wait_until(lambda: store.exists() and store.read_bytes().count(b"\n") > 2, 300)
    os.killpg(process.pid, signal.SIGINT)
    assert process.communicate()[1].endswith(b"to compute.\n\nInterrupted.\n")
    stored_count = int((pb.load_sweep(directory).status == "ok").sum())

    output = run_command(*flags, "--json", check=True).stdout
    document = json.loads(output, parse_constant=pytest.fail)
    assert (document["cells"], document["failed"]) == (24, 0)
    assert document["computed"] == 24 - stored_count
    table = pd.read_csv(directory / "results.csv")
    points = [(r, n, s) for r in (0.2, 0.6) for n in (10, 20) for s in range(6)]
    assert list(zip(table.spectral_radius, table.units, table.seed, strict=True)) == points
    assert document["verdicts"] == table.verdict.value_counts().to_dict()
    assert (directory / "report.html").read_text("utf-8").count("<img") == 4


def test_study_file_paths_are_relative_to_it_and_names_are_escaped(tmp_path, run_command):
    u = simulate_orbit("henon", 500)
    np.savetxt(tmp_path / "my data.csv", u, delimiter=",", header="x,y", comments="")
    (tmp_path / "study.toml").write_text(
        f"measures = ['exponents', 'echo_state']\nseeds = [4]\n[inputs.{json.dumps(UNSAFE_NAME)}]\n"
        "source = 'my data.csv'\ncolumn = 'y'\ndt = 0.5\ndetrend = false\n[fixed]\nunits = 50\n"
        "activation = 'identity'\n[vary]\nspectral_radius = {from = 0.2, to = 0.8, count = 3, "
        "log = true}\n".replace("\n", "\r\n"),
        encoding="utf-8-sig",
    )
    flags = ["--fix", "units=1", "--out", tmp_path, "--jobs", 1]
    process = run_command("sweep", tmp_path / "study.toml", *flags, check=True)
    table = pd.read_csv(tmp_path / "results.csv")
    assert np.allclose(table.exponent_1, np.log([0.2, 0.4, 0.8]) / 0.5)
    assert set(table.input) == {f"'{UNSAFE_NAME}"}
    assert set(table.seed) == {4}
    assert UNSAFE_NAME in process.stdout
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "<img src=x" not in page
    assert "500 rows of y, dt = 0.5" in page


def test_flags_are_parsed_as_lists_ranges_and_samples():
    request = SweepRequest(["lorenz", "a.csv"], DEFAULT_OPTIONS)
    vary = ["norm = 0.1..0.5/5", "units=10..1000/3/log", "activation=tanh, relu,"]
    request.apply_flags(
        parse_parameter_flags(vary, ["input-scale=0.01..1/log"], ["leak=.5"]), 4, 2, None
    )
    grid = request.build_grid()
    assert grid.vary == {
        "norm": [0.1, 0.2, 0.3, 0.4, 0.5],
        "units": [10, 100, 1000],
        "activation": ["tanh", "relu"],
    }
    assert sum(value < 0.1 for value in grid.sample["input_scale"]) == 2
    assert (grid.fixed, len(grid)) == ({"leak": 0.5}, 2 * 30 * 4 * 2)


INVALID_FILES = {
    "seed is not a key: seeds = 3 draws three": "seed = 3",
    "'measure' is not a key of a study; did you mean measures": "measure = ['horizon']",
    "whose source is text$": "[[inputs]]\nsource = 'henon'",
    "range of leak needs from, to, and": "samples = 2\n[sample]\nleak = {from = 0.1}",
    "a log range of leak": "samples = 2\n[sample]\nleak = {from = 0, to = 1, log = true}",
    "seeds is inside .vary.": "[vary]\nleak = [1]\nseeds = 3",
    "vary must be a table": "vary = 3",
    "'unit' is not a parameter": "[vary]\nunit = [3]",
    "axis units is empty": "[vary]\nunits = []",
    "'cont' is not a key of the range": "[vary]\nleak = {from = 0.1, to = 1, cont = 3}",
    "10,000,000,000 cells": "[vary]\nleak = {from = 0.1, to = 1, count = 10_000_000_000}",
    "line 2": "seeds = = 3",
    "'colum' is not a key of the input a": "[inputs.a]\nsource = 'henon'\ncolum = 'x'",
    "the input henon: .*--dt": "[inputs.henon]\ndt = 'soon'",
    "missing.csv": "[inputs.a]\nsource = 'missing.csv'",
    "inputs must be a list": "inputs = [1, 2]",
}
INVALID_FLAGS = {
    "form name=values": "--vary units",
    "axis leak is empty": "--vary leak=",
    "leak is given twice": "--vary leak=1 --vary leak=0.5",
    "form 0.1..1.5/15": "--vary leak=0.1..1",
    "leak must be a finite number, (not|got) '0.1:1:5'": "--vary leak=0.1:1:5",
    "1,000,000,000 seeds": "--seeds 1000000000",
    "did you mean horizon": "--measure echo_state,horizons",
    "goes alone": "study.toml",
}


@pytest.mark.parametrize("message", INVALID_FILES | INVALID_FLAGS)
def test_an_invalid_study_is_rejected_before_any_file_is_written(message, tmp_path, run_command):
    study, text = tmp_path / "study.toml", INVALID_FILES.get(message, "")
    study.write_text(text if "inputs" in text else f"inputs = ['henon']\n{text}")
    flags = INVALID_FLAGS.get(message, "").split()
    process = run_command("sweep", study, *flags, "--out", tmp_path / "out")
    assert process.returncode == 2
    assert re.search(message, " ".join(process.stderr.split()))
    assert not (tmp_path / "out").exists()


def create_results(sampled=False, **axes):
    """Return synthetic results, whose verdict is faithful where a < b + seed."""
    results = xr.Dataset(coords={"input": ["u"], **axes, "seed": [0, 1]})
    if sampled:
        results = results.rename(a="sample").assign_coords(a=("sample", axes["a"]))
    zeros = sum(xr.zeros_like(results[name], float) for name in results.dims)
    a, b = results.a + zeros, results.get("b", 2) + results.seed
    results["verdict"] = xr.where(a < b, "faithful", "inflated").astype(object)
    results["dimension"] = a.where(a < 3)
    results["status"] = xr.full_like(results.verdict, "ok")
    return results.assign_attrs(pb.load_sweep(STORED_SWEEP).attrs)


def test_the_verdict_map_colours_each_tile_by_its_fraction_of_seeds():
    figure = sweep_figures.plot_verdict_map.__wrapped__(
        SweepLayout(create_results(b=[2, 1], a=[3, 1, 2]))
    )
    image = figure.axes[0].images[0].get_array()
    faithful = (image == to_rgba(sweep_figures.COLOURS["faithful"])).all(axis=-1)
    assert faithful.tolist() == [[1, 0, 0], [0, 0, 0], [1, 1, 0], [1, 0, 0]]
    assert (figure.axes[0].get_xlabel(), figure.axes[0].get_ylabel()) == ("a", "b")


def test_inputs_share_axis_limits_only_for_dimensionless_measures():
    results = create_results(
        a=[1, 2], b=[1, 2], c=[1, 9], input=["/data/slow.csv", "/data/fast.csv"]
    )
    results["exponent_1"] = -results.dimension * results.c * xr.DataArray([1, 1000], dims="input")
    for name, shared in (("dimension", True), ("exponent_1", False)):
        axes = sweep_figures.plot_measure_curves.__wrapped__(SweepLayout(results), name, "a").axes
        limits = [ax.get_ylim() for ax in axes]
        assert limits[0] == limits[1]
        assert (limits[1] == limits[2]) == shared
        assert [ax.get_title() for ax in axes[1:3]] == ["slow.csv\nc 9", "fast.csv\nc 1"]


SHAPES = {
    "unfinished": (lambda: pb.load_sweep(STORED_SWEEP), 3),
    "all failed": (lambda: pb.load_sweep(STORED_SWEEP).sel(w=[-1])[["status", "reason"]], 0),
    "one cell": (lambda: create_results(a=[1]).isel(seed=0, input=0), 1),
    "four axes": (
        lambda: create_results(a=[1, 2, 4], b=[1, 2], c=[UNSAFE_NAME, "q"], d=[True, False]),
        2,
    ),
    "sampled": (lambda: create_results(True, a=[0.01, 0.1, 0.3, 9], b=[1, 2]), 2),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_results_of_any_shape_have_a_report(shape, tmp_path):
    create_dataset, figure_count = SHAPES[shape]
    pb.write_report(create_dataset(), tmp_path / "report.html")
    images = re.findall(r'base64,([^"]+)', (tmp_path / "report.html").read_text("utf-8"))
    assert [b"<svg" in base64.b64decode(image) for image in images] == [True] * figure_count
