"""The paper's experiments, in their quick form."""

import json

import pandas as pd
import pytest

import pullback as pb


@pytest.fixture(scope="module")
def tables(reproduction):
    return {path.stem: pd.read_csv(path) for path in reproduction.glob("*.csv")}


def test_figure_1_reproduces_the_published_dimensions(tables):
    table = tables["figure1"]
    assert table.groupby(["source", "observed", "units", "scaled_by"]).ngroups == 24
    by_source = table.groupby("source").first()
    assert list(by_source.corrected_threshold) == pytest.approx([0.864, 0.947], abs=0.002)
    assert list(by_source.input_paper_protocol) == pytest.approx([2.08, 1.85], abs=0.06)
    contracting = table[table.norm < 1]
    assert (contracting.echo_state == "yes").all()
    assert (contracting.states_sound - contracting.input_in_paper).abs().max(skipna=False) < 0.1
    assert (contracting.states_sound_high > contracting.input_sound_low).all()
    assert (contracting.states_sound_low < contracting.input_sound_high).all()
    assert (contracting.states_paper_protocol - contracting.input_sound).min() < -0.25
    assert (table[table.spectral_radius > 1].echo_state == "no").any()


def test_table_1_certifies_full_dimension(tables):
    table = tables["table1"]
    assert list(table.certified_dimension) == list(table.least_rank) == [5, 10, 15]
    assert ((table.straightened / table.units - 1).abs() < [0.1, 0.1, 0.15]).all()
    assert table.units.between(table.straightened_low, table.straightened_high).all()


def test_perturbed_and_random_weights_have_full_rank(tables):
    table = tables["genericity"]
    assert list(table[table.perturbation == 0].least_rank) == [1, 6, 9, 12]
    generic = table[(table.perturbation >= 1e-10) | (table.weights == "random")]
    assert (generic.full_rank == generic.draws).all()
    assert table.median_kalman_rank.iloc[-1] < 50


def test_dimension_exceeds_theorem_3_4_only_if_the_rate_condition_fails(tables):
    table = tables["inflation"]
    tolerance = table.input_dimension_high / table.input_dimension
    assert (table.echo_state == "yes").all()
    assert (table.measured_low < tolerance * table.holder_bound).all()
    exceeding = table[table.measured_low > tolerance * table.theorem_3_4]
    assert set(exceeding.input) == {"henon", "cat_map"}
    assert (exceeding.corrected_condition == "violated").all()
    assert (table.measured_low < table.predicted + 0.03).all()


def test_reproduce_overwrites_only_its_own_output_files(tmp_path, run_command):
    pb.write_reproduction(pb.reproduce("genericity", quick=True), tmp_path)
    first = (tmp_path / "genericity.csv").read_text()
    process = run_command(
        "reproduce", "genericity", "--quick", "--seed", 1, "--json", "--out", tmp_path
    )
    assert json.loads(process.stdout)["provenance"]["seed"] == 1
    assert (tmp_path / "genericity.csv").read_text() != first
    (tmp_path / "table1.csv").write_text("user data")
    refused = run_command("reproduce", "--out", tmp_path)
    assert refused.returncode == 2
    assert "table1.csv exists" in refused.stderr
    assert (tmp_path / "table1.csv").read_text() == "user data"


def test_an_unknown_experiment_is_refused_with_the_valid_names(tmp_path, run_command):
    process = run_command("reproduce", "figure2", "--out", tmp_path / "out")
    assert process.returncode == 2
    assert "figure1" in process.stderr
    assert not (tmp_path / "out").exists()
