"""Every public name has a numpydoc docstring, whose examples run."""

import doctest
import inspect
import re
from annotationlib import Format
from pathlib import Path

import numpy as np
import pytest

import pullback as pb

PUBLIC = {name: getattr(pb, name) for name in pb.__all__ if name != "catalog"}
PUBLIC |= {f"catalog.{name}": getattr(pb.catalog, name) for name in pb.catalog.__all__}
FUNCTIONS = [name for name, value in PUBLIC.items() if not inspect.isclass(value)]


def get_sections(name):
    parts = re.split(r"(?m)^(\w[\w ]*)\n-{3,}\n", inspect.getdoc(PUBLIC[name]))
    return dict(zip(parts[1::2], parts[2::2], strict=True))


@pytest.mark.parametrize("name", FUNCTIONS)
def test_every_parameter_is_documented(name):
    lines = re.findall(r"(?m)^[\w*, ]+", get_sections(name).get("Parameters", ""))
    documented = re.findall(r"\w+", " ".join(line for line in lines if line[0] != " "))
    signature = inspect.signature(PUBLIC[name], annotation_format=Format.STRING)
    assert set(documented) == set(signature.parameters)


@pytest.mark.parametrize("name", PUBLIC)
def test_the_examples_run(name, tmp_path, monkeypatch, optional):
    assert ">>>" in get_sections(name).get("Examples", "")
    for package in set(re.findall(r"import (torch|reservoirpy)", PUBLIC[name].__doc__)):
        optional(package)
    monkeypatch.chdir(tmp_path)
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    for test in doctest.DocTestFinder().find(
        PUBLIC[name], globs={"np": np, "pb": pb, "Path": Path}
    ):
        assert runner.run(test).failed == 0


@pytest.mark.parametrize("name", [name for name in PUBLIC if name not in FUNCTIONS])
def test_the_signatures_of_public_methods_can_be_inspected(name):
    methods = inspect.getmembers(PUBLIC[name], inspect.isfunction)
    for method_name, method in methods:
        if not method_name.startswith("_"):
            assert isinstance(inspect.signature(method), inspect.Signature)
