"""What counts as a channel, a sample and a header."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy.signal import lfilter
from signals import simulate_orbit

import pullback as pb

RNG = np.random.default_rng(0)
SMOOTH = (np.sin(np.arange(3000) / 7.3) + np.sin(np.arange(3000) / 11.9)).round(6)
CONVERTER_NOISE = RNG.normal(scale=4, size=3000).round()


def format_columns(**columns):
    return pd.DataFrame(columns).to_csv(index=False)


@pytest.mark.parametrize(
    "sentinel", [65535, 32767, -32768, -127, 255, 1e20, -1e30, 9.96921e36, 6553.5, -8888, 12345]
)
def test_a_sentinel_is_a_gap(read_content, sentinel):
    content = format_columns(x=np.where(np.isin(range(3000), [100, 2000]), sentinel, SMOOTH))
    with pytest.raises(pb.InputError, match=r"row 102, .* a missing value.*Rows 102, 2002"):
        read_content(content)
    assert read_content(content, missing="split").starts == (0, 100, 1999)
    assert read_content(content, missing="none").values[100] == sentinel


@pytest.mark.parametrize("sentinels", [(-999, 9999), (-999, -9999), (32767, -32768), (1e20, -127)])
def test_a_column_may_have_several_sentinels(read_content, sentinels):
    values = SMOOTH.copy()
    values[[100, 2000]] = sentinels
    assert read_content(format_columns(x=values), missing="split").starts == (0, 100, 1999)


@pytest.mark.parametrize(
    "values",
    [
        (SMOOTH * 100 + 127).clip(0, 255).round(),
        (SMOOTH * 20_000).clip(-32768, 32767).round(),
        np.where(SMOOTH > 0, 255, 0),
        np.where(np.arange(3000) % 100, 10 * SMOOTH - 60, 30),
        np.where(np.arange(3000) == 7, 50.3, SMOOTH),
        np.where(np.arange(3000) % 100, SMOOTH / 100, 5),
    ],
    ids=["8 bits", "clipped", "binary", "spikes", "one outlier", "pulses"],
)
def test_extreme_samples_are_not_sentinels(read_content, values):
    assert_array_equal(read_content(format_columns(x=values)).values[:, 0], values)


def create_cat_map():
    state, values = np.array([0.1234, 0.7654]), []
    for _ in range(3000):
        values.append((state := np.array([[2, 1], [1, 1]]) @ state % 1)[0])
    return np.array(values)


@pytest.mark.parametrize("scale", [1e-9, 1e-3, 1, 1e6])
@pytest.mark.parametrize("kind", ["Henon", "8-bit Henon", "cat map", "pulses"])
def test_the_unit_does_not_decide_that_a_channel_is_kept(read_content, scale, kind):
    henon = simulate_orbit("henon", 3000)[:, 0]
    values = {
        "Henon": henon,
        "8-bit Henon": (100 * henon).round(),
        "cat map": create_cat_map(),
        "pulses": np.random.default_rng(1).random(3000) < 0.02,
    }[kind]
    recording = read_content(format_columns(pressure=1e3 * SMOOTH, current=scale * values))
    assert recording.names == ("pressure", "current")
    assert "left out" not in " ".join(pb.periodicity(recording).notes)


@pytest.mark.parametrize("scale", [1e-9, 1, 1e6])
def test_the_unit_does_not_decide_that_a_channel_is_dead(read_content, scale):
    recording = read_content(format_columns(x=SMOOTH, unused=scale * CONVERTER_NOISE))
    assert recording.names == ("x",)
    assert "dead channel" in recording.notes[0]


def test_a_random_input_beside_its_response_is_kept(read_content):
    response = lfilter([0, 1], [1, -0.995], CONVERTER_NOISE)
    assert read_content(format_columns(u=1e-6 * CONVERTER_NOISE, x=response)).names == ("u", "x")


@pytest.mark.parametrize(
    "comment",
    [
        "# [1]: https://example.org/source\n",
        "# Source: doi.org/10.1000/1",
        "% Smith (1999)",
        "# Synthetic data.",
        "# by Smith",
    ],
)
def test_a_citation_is_not_a_header(read_content, comment):
    rows = "\n".join(f"{a} {b}" for a, b in zip(SMOOTH, SMOOTH[::-1], strict=True))
    assert read_content(f"# A trace.\n#\n{comment}\n{rows}").names == ("column 1", "column 2")


@pytest.mark.parametrize("row", ["[{} {} {}]", "x={},{},{}", "{} NTU,{},{}", "({}, {}, {})"])
def test_decorated_numbers_are_not_dropped_as_text(read_content, row):
    content = "\n".join(row.format(*values) for values in SMOOTH.reshape(-1, 3) + 3)
    with pytest.raises(pb.InputError, match=r"row 1"):
        read_content(content)


@pytest.mark.parametrize("kind", ["smooth", "Henon", "noise"])
@pytest.mark.parametrize(("width", "empty_row"), [(1, ""), (1, "  "), (2, ","), (3, ",,")])
def test_an_empty_row_without_a_time_column_is_a_gap(read_content, kind, width, empty_row):
    values = {
        "smooth": SMOOTH,
        "Henon": simulate_orbit("henon", 3000)[:, 0],
        "noise": CONVERTER_NOISE + 0.5,
    }
    rows = [",".join([f"{x:.5f}"] * width) for x in values[kind]]
    content = "\n".join([*rows[:700], empty_row, *rows[701:]])
    with pytest.raises(pb.InputError, match=r"row 701, .* may be a missing sample.*--missing"):
        read_content(content)
    assert read_content(content, missing="split").starts == (0, 700)
    assert len(read_content(content, missing="interpolate").values) == 3000
    assert len(read_content(content, missing="drop").values) == 2999


@pytest.mark.parametrize("separator", ["\n\n", "\r\r\n", "\n\n\n"])
def test_double_spacing_is_not_a_gap(read_content, separator):
    content = separator.join(map(str, SMOOTH))
    assert_array_equal(read_content(f"\n{content}\n\n\n").values[:, 0], SMOOTH)


@pytest.mark.parametrize("line", ["", "# pause"])
def test_a_blank_line_between_rows_is_a_gap_only_where_the_signal_jumps(read_content, line):
    rows = [f"{x},{2 * x}" for x in SMOOTH]
    recording = read_content("\n".join([*rows[:50], line, *rows[50:]]))
    assert len(recording.values) == 3000
    assert "Skipped row 51 " in recording.notes[0]
    content = "\n".join([*rows[:50], line, *rows[52:]])
    with pytest.raises(pb.InputError, match=r"row 51, .* may be a missing sample"):
        read_content(content)
    assert read_content(content, missing="split").starts == (0, 50)


def test_split_makes_each_block_of_rows_a_trajectory(read_content):
    rows = [f"{x},{y}" for x, y in simulate_orbit("henon", 3000)]
    assert read_content("\n".join([*rows[:900], "", *rows[900:]]), missing="split").starts == (
        0,
        900,
    )


@pytest.mark.parametrize("draw", ["binomial", "poisson"])
def test_random_counts_beside_a_smooth_signal_are_kept(read_content, draw):
    arguments = {"binomial": (1, 0.5), "poisson": (30,)}[draw]
    counts = getattr(np.random.default_rng(0), draw)(*arguments, size=3000)
    assert read_content(format_columns(u=counts, x=SMOOTH)).names == ("u", "x")
