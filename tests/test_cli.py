import json
import os
import shlex
import signal
import subprocess

import numpy as np
import pytest
from conftest import COMMAND
from signals import simulate_orbit

import pullback as pb
from pullback._io.write import write_files

ROWS = [f"{x},{y}" for x, y in simulate_orbit("henon", 3000)]
requires_posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and terminals")


def parse_strict_json(text):
    return json.loads(text, parse_constant=pytest.fail)


@pytest.fixture
def henon(tmp_path):
    path = tmp_path / "my henon.csv"
    path.write_text("\n".join(["x,y", *ROWS]))
    return path


def test_diagnose_writes_both_files_and_a_command_that_reproduces_them(
    run_command, henon, tmp_path
):
    out = tmp_path / "new" / "out"
    first = run_command(
        "diagnose", henon, "--out", out, "--seed", 3, "--exponents", "-1.62,0.42", "--json"
    )
    document = parse_strict_json(first.stdout)
    assert first.returncode == 0
    assert document["schema"] == 1
    assert document["verdict"] == "faithful"
    assert document["input"]["rows"] == 3000
    assert document["input"]["columns"] == ["x", "y"]
    assert document["states"]["predicted_dimension"] == pytest.approx(1.26, abs=0.03)
    assert document == parse_strict_json((out / "result.json").read_text())
    assert "3,000 rows of x, y" in first.stderr

    (out / "notes.txt").write_text("mine")
    html = (out / "report.html").read_text("utf-8")
    command = html.split("<pre>")[1].split("</pre>")[0].replace("&#39;", "'")
    assert run_command(*shlex.split(command)[1:]).stdout == first.stdout
    assert {path.name for path in out.iterdir()} == {"notes.txt", "report.html", "result.json"}


def test_built_in_signal_supplies_dt_and_exponents(run_command):
    document = parse_strict_json(
        run_command("diagnose", "lorenz", "--column", "x", "--json").stdout
    )
    assert document["verdict"] == "faithful"
    assert document["input"]["dt"] == 0.01
    assert document["input"]["exponents"] == pytest.approx([0.906, 0, -14.57], abs=0.03)
    assert 2.05 < document["states"]["predicted_dimension"] < 2.27


def test_undetermined_verdict_exits_with_status_0(run_command, tmp_path):
    np.save(tmp_path / "walk.npy", np.random.default_rng(0).normal(size=2000).cumsum())
    result = run_command("diagnose", tmp_path / "walk.npy")
    assert result.returncode == 0
    assert result.stdout.split()[0] == "Undetermined."


def test_dimension_accepts_a_series_and_a_point_cloud(run_command, henon, tmp_path):
    series = parse_strict_json(
        run_command("dimension", henon, "--column", 1, "--json", "--out", tmp_path).stdout
    )
    points = parse_strict_json(
        run_command("dimension", henon, "--points", "--theiler", 2, "--json").stdout
    )
    assert series["dimension"]["value"] == pytest.approx(1.21, abs=0.06)
    assert series == parse_strict_json((tmp_path / "dimension.json").read_text())
    assert points["dimension"] == pb.dimension(simulate_orbit("henon", 3000), theiler=2).to_dict()
    assert "95% interval" in run_command("dimension", henon, "--jobs", 1).stdout


def test_inspect_escapes_markup_and_control_characters(run_command, tmp_path):
    path = tmp_path / "[red]\x1b[2J.csv" if os.name == "posix" else tmp_path / "[red].csv"
    path.write_text("time;[bold]a[/x]\n0,5;1\n1,0;2\n1,5;6\n")
    document = parse_strict_json(run_command("inspect", path, "--json").stdout)
    assert document["rows"] == 3
    assert document["dt"] == 0.5
    assert document["columns"][0]["mean"] == 3
    output = run_command("inspect", path).stdout
    assert "[bold]a[/x]" in output
    assert "[red]" in output
    assert "\x1b" not in output


def create_csv_with_cell(cell):
    return "\n".join([*ROWS[:40], f"0.5,{cell}", *ROWS[41:]])


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        (None, [], "no such file"),
        ("", [], "empty"),
        ("1.5\n" * 500, [], "constant"),
        ("\n".join(ROWS[:30]), [], "too short"),
        ("only\nwords\nhere\n", [], "no rows of numbers"),
        (create_csv_with_cell("oops"), [], "row 41, column 2"),
        (create_csv_with_cell("nan"), [], "row 41, column 2"),
        (create_csv_with_cell("inf"), [], "row 41, column 2"),
        (create_csv_with_cell("1.5,2.5"), [], "row 41"),
        ("\n".join(f"{n * n},{row}" for n, row in enumerate(ROWS)), [], "uneven"),
        (create_csv_with_cell(0.1), ["--column", "7"], "no column '7'"),
        (create_csv_with_cell(0.1), ["--dt", "0"], "--dt must be above 0"),
        (create_csv_with_cell(0.1), ["--jobs", "0"], "at least 1"),
        (create_csv_with_cell(0.1), ["--seed", "many"], "many"),
        (create_csv_with_cell(0.1), ["--colour"], "--colour"),
    ],
    ids=lambda value: "" if isinstance(value, str) and len(value) > 25 else None,
)
def test_invalid_input_prints_one_error_and_writes_nothing(
    run_command, tmp_path, text, options, cause
):
    if text is not None:
        (tmp_path / "in.csv").write_text(text)
    result = run_command("diagnose", "in.csv", "--out", "out", "--json", *options, cwd=tmp_path)
    assert result.returncode == 2
    assert result.stdout == ""
    assert len(result.stderr.splitlines()) == 1
    assert cause in result.stderr
    assert not (tmp_path / "out").exists()


def test_foreign_files_are_not_overwritten(run_command, henon, tmp_path):
    (tmp_path / "report.html").write_text("my thesis")
    for out, cause in ((tmp_path, "not written by pullback"), (henon / "out", "not a directory")):
        result = run_command("diagnose", henon, "--out", out)
        assert result.returncode == 2
        assert cause in result.stderr
    assert (tmp_path / "report.html").read_text() == "my thesis"


def test_failed_write_leaves_existing_files_unchanged(tmp_path, monkeypatch):
    content = '{"generator": "pullback"}'
    files = [tmp_path / "a.json", tmp_path / "b.json"]
    write_files(dict.fromkeys(files, content))
    outcomes = iter([None, OSError(28, "No space left on device")])

    def fake_fsync(_):
        if error := next(outcomes):
            raise error

    monkeypatch.setattr(os, "fsync", fake_fsync)
    with pytest.raises(pb.InputError, match="No space left"):
        write_files(dict.fromkeys(files, content + "new"))
    assert {path: path.read_text() for path in tmp_path.iterdir()} == dict.fromkeys(files, content)


@requires_posix
def test_sigint_during_progress_exits_with_130_and_writes_nothing(tmp_path):
    reader, terminal = os.openpty()
    process = subprocess.Popen(
        [*COMMAND, "diagnose", "lorenz", "--out", tmp_path / "out"],
        stderr=terminal,
        env=os.environ | {"TERM": "xterm"},
    )
    os.close(terminal)
    output = b""
    while b"Scanning the spectral radius" not in output:
        output += os.read(reader, 4096)
    process.send_signal(signal.SIGINT)
    while b"Interrupted" not in output:
        output += os.read(reader, 4096)
    assert process.wait() == 130
    assert b"Traceback" not in output
    assert not (tmp_path / "out").exists()
    os.close(reader)


def test_method_all_reports_every_estimator(run_command, henon):
    document = parse_strict_json(
        run_command("dimension", henon, "--method", "all", "--q", 3, "--json").stdout
    )
    assert len(document["methods"]) == 6
    assert document["dimension"] == document["methods"]["correlation"]
    for name in ("correlation", "takens", "fixed_mass", "pointwise"):
        assert document["methods"][name]["value"] == pytest.approx(1.23, abs=0.07)
