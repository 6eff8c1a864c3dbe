import shutil
from dataclasses import replace
from functools import cache

import matplotlib
import numpy as np
import pytest
from conftest import skip_or_fail
from matplotlib.figure import Figure
from signals import simulate_orbit

import pullback as pb
from pullback._diagnosis.dimension_report import build_dimension_report
from pullback._report.html import render_dimension_report

MARKUP_NAME = '<img src=x onerror="document.title=1">$\\frac{$ 温度'
HENON = simulate_orbit("henon", 4000)
CASES = {
    "faithful": (HENON, None),
    "inflated": (HENON, pb.ESN.random(10, 2, spectral_radius=0.8, input_scale=0.1, rng=0)),
    "collapsed": (HENON, pb.ESN([[0.0]], [[0.0, 1.0]])),
    "no_echo_state": (HENON, pb.ESN([[2.0]], [[1.0, 0.0]], activation="identity")),
    "undetermined": (np.random.default_rng(0).normal(size=(1000, 2)), None),
}


@cache
def get_diagnosis(verdict):
    series, system = CASES[verdict]
    return pb.diagnose(
        pb.Recording(series, (MARKUP_NAME, "y"), source=f"{MARKUP_NAME}.csv"), system
    )


@pytest.fixture(scope="module")
def browser(optional):
    api = optional("playwright.sync_api")
    executable = next(filter(None, map(shutil.which, ["chromium", "chromium-browser"])), None)
    if not executable:
        skip_or_fail("Chromium is not on the PATH")
    with api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable)


def open_offline(browser, path):
    page = browser.new_page(offline=True, viewport={"width": 400, "height": 800})
    problems = []
    page.on("request", lambda request: request.url == path.as_uri() or problems.append(request.url))
    page.on("console", lambda message: problems.append(message.text))
    page.goto(path.as_uri())
    assert problems == []
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 300)")
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    return page


@pytest.mark.parametrize("verdict", CASES)
def test_report_starts_with_the_verdict_and_escapes_names(browser, tmp_path, verdict):
    pb.write_report(get_diagnosis(verdict), tmp_path / "report.html")
    page = open_offline(browser, tmp_path / "report.html")
    assert page.inner_text("h1").lower() == verdict.replace("_", " ")
    assert page.locator("header").bounding_box()["y"] < 50
    assert MARKUP_NAME in page.inner_text("#signal")
    assert "pb.diagnose(series" in page.inner_text("#repeat")
    assert all(reason in page.inner_text("#reasons") for reason in get_diagnosis(verdict).reasons)
    sections = page.locator("section:has(img)").evaluate_all("nodes => nodes.map(node => node.id)")
    expected = ["scan"] * (verdict == "faithful") + ["signal", "tests", "attractors", "dimension"]
    assert sections == expected + ["echo-state"] * (verdict != "no_echo_state")


@pytest.mark.parametrize(("verdict", "heading"), [("faithful", "95%"), ("undetermined", "No dim")])
def test_dimension_report_shows_the_estimate_and_all_methods(browser, tmp_path, verdict, heading):
    result, path = get_diagnosis(verdict), tmp_path / "dimension.html"
    report = build_dimension_report(result.recording, False, "all", None, None, False, 0)
    path.write_text(render_dimension_report(result.recording, report, MARKUP_NAME), "utf-8")
    page = open_offline(browser, path)
    assert heading in page.inner_text("h1")
    assert page.inner_text("pre") == MARKUP_NAME
    assert page.locator("#methods tr").count() == 6


def test_write_report_overwrites_only_its_own_files(tmp_path):
    path, result = tmp_path / "page.html", get_diagnosis("no_echo_state")
    pb.write_report(result, path)
    pb.write_report(replace(result, summary="Revised summary."), path)
    assert "Revised summary." in path.read_text("utf-8")
    path.write_text("mine")
    with pytest.raises(pb.InputError, match="not written by pullback"):
        pb.write_report(result, path)


def test_results_have_a_repr_and_plot_data():
    matplotlib.use("agg")
    report = get_diagnosis("faithful")
    estimate = report.input_dimension
    others = [get_diagnosis(verdict) for verdict in CASES]
    for result in [estimate, estimate.curve, report.echo_state, report.conditional, *others]:
        assert repr(result).startswith(f"<{type(result).__name__}: ")
        assert result.plot(Figure().subplots()).has_data()
    assert estimate.plot().get_xscale() == "log"


def test_reproduction_report_shows_the_published_values(browser, reproduction):
    page = open_offline(browser, reproduction / "reproduction.html")
    assert page.locator("img").count() == len(list(reproduction.glob("*.svg"))) == 5
    assert "13.327" in page.inner_text("#table1")
    assert "0.864" in page.inner_text("#figure1")


def test_no_echo_state_report_shows_the_responses_and_bounds(browser, tmp_path):
    esn = pb.ESN(2 * np.eye(2), 0.1 * np.eye(2))
    report = pb.diagnose(HENON, esn, input_exponents=[0.42, -1.62])
    document = report.to_dict()
    assert document["echo_index"]["index"] == 4
    assert document["fibre"]["dimension"]["value"] == 0
    assert document["bounds"]["corollary_3_2"]["status"] == "violated"
    pb.write_report(report, tmp_path / "report.html")
    page = open_offline(browser, tmp_path / "report.html")
    assert page.locator("#responses img").count() == 1
    assert "Hölder" in page.inner_text("#bounds")
    assert "Echo index\n4" in page.inner_text(".tiles")


@pytest.mark.parametrize("radius", [0.5, 3.0])
@pytest.mark.parametrize("units", [1, 2, 20])
def test_attractor_results_draw_data_or_a_message(units, radius):
    esn, u = pb.ESN.random(units, 2, spectral_radius=radius, input_scale=0.1, rng=0), HENON[:300]
    fibre = pb.pullback_fibre(esn, u, points=100)
    results = [
        fibre,
        pb.echo_index(esn, u, starts=50),
        pb.periodic_response(esn, u[:4]),
        pb.periodic_response(esn, u[:8].reshape(2, 4, 2)),
        pb.controllability(esn, 0.2),
        pb.dimension_bounds(esn, u, input_dimension=1.2, input_exponents=[0.42, -1.62]),
    ]
    for plot in [fibre.plot_convergence, *(result.plot for result in results)]:
        ax = plot(Figure().subplots())
        ax.figure.draw_without_rendering()
        assert ax.has_data() or ax.texts
