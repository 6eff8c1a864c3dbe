"""Users' functions may use lazy imports and deferred annotations. These tests need no h5py.

`__lazy_modules__` makes the imports that it lists lazy on Python 3.15 and leaves them eager on
3.14, so each program checks the same results on both. CI runs this file on both.
"""

import subprocess
import sys

import pytest

import pullback as pb

HEADER = """
__lazy_modules__ = ["fractions", "xml.dom.minidom", "own", "own.scale", "own.inner"]
"""
PROGRAMS = {
    "module": "import own.scale as scale\ndef measure(k, u): return scale.apply(k)",
    "member": "from own.scale import apply\ndef measure(k, u): return apply(k)",
    "submodule": "import own.scale\ndef measure(k, u): return own.scale.apply(k)",
    "computed name": "import own.scale\ndef measure(k, u): return getattr(own, 'scale').apply(k)",
    "method and library submodule": """
import xml.dom.minidom
from own import scale
class Measure:
    def __call__(self, k, u):
        return scale.apply(k) * len(xml.dom.minidom.parseString("<a/>").childNodes)
measure = Measure()
""",
}
SCALE_SOURCE = f"""{HEADER}
import fractions
from own.inner import FACTOR
def apply(k): return float(fractions.Fraction(k) * FACTOR)
"""
RUN_SWEEP = """
import json, sys, pullback as pb
if sys.argv[1:] == ["call first"]:
    measure(1, None)
results = pb.sweep([0], {"k": [3]}, network=lambda k: k, measures=lambda k, u: measure(k, u))
assert results.status == "ok", results.reason
print(results.value.item(), json.loads(results.attrs["provenance"])["code_sha256"])
"""


def run_sweep(directory, program, *arguments):
    """Return the measure's value at k = 3, and its fingerprint."""
    (directory / "study.py").write_text(program + RUN_SWEEP)
    command = [sys.executable, "-B", "study.py", *arguments]
    value, code_hash = subprocess.check_output(command, cwd=directory, text=True).split()
    return float(value), code_hash


@pytest.mark.parametrize("program", PROGRAMS.values(), ids=PROGRAMS)
def test_lazy_imports_reach_the_workers_and_the_fingerprint(program, tmp_path):
    (package := tmp_path / "own").mkdir()
    (package / "__init__.py").touch()
    (package / "scale.py").write_text(SCALE_SOURCE)
    (package / "inner.py").write_text("FACTOR = 2")
    value, code_hash = run_sweep(tmp_path, HEADER + program)
    assert value == 6
    assert run_sweep(tmp_path, HEADER + program, "call first") == (6, code_hash)
    (package / "inner.py").write_text("FACTOR = 5")
    edited_value, edited_hash = run_sweep(tmp_path, HEADER + program)
    assert edited_value == 15
    assert edited_hash != code_hash


def test_an_optional_import_fails_only_where_it_is_used(tmp_path):
    statement = "import not_installed_anywhere as optional"
    lazy, eager = f"lazy {statement}", f"try: {statement}\nexcept ImportError: pass"
    program = f"""{lazy if sys.version_info >= (3, 15) else eager}
def measure(k, u):
    try:
        return optional.value
    except ImportError, NameError:
        return 2 * k
"""
    assert run_sweep(tmp_path, program)[0] == 6


def test_annotations_may_name_what_is_only_imported_for_type_checking():
    program = """
import dataclasses, typing
if typing.TYPE_CHECKING:
    from somewhere import Network, Series
@dataclasses.dataclass
class Wrapper:
    network: Network
def create_network(k: int) -> Network:
    return Wrapper(k)
def measure(network: Network, series: Series):
    return measure(Wrapper(3), series) if network.network == 0 else 2 * network.network
"""
    exec(program, namespace := {"__name__": "__main__"})
    functions = {"network": namespace["create_network"], "measures": namespace["measure"]}
    results = pb.sweep([0], {"k": [0, 4]}, jobs=1, **functions)
    assert results.measure.values.ravel().tolist() == [6, 8]
