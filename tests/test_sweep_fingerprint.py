"""An edit that could change a result changes the fingerprint, and no other does."""

import subprocess
import sys

import pytest

import pullback as pb
from pullback._parallel.serialised_task import is_user_file
from pullback._sweep.fingerprint import compute_fingerprint

# Each defines f. X is replaced by 1 and by 2.
PROGRAMS = {
    "constant": "f = lambda: X",
    "default": "def f(a=X): return a",
    "keyword default": "def f(*, a=X): return a",
    "global": "a = X\ndef f(): return [a for _ in 'ab']",
    "closure": "f = (lambda a: lambda: a)(X)",
    "helper": "def g(n): return X if n else f()\ndef f(): return g(1)",
    "array": "import numpy as np\na = np.zeros(10_000); a[5000] = X\nf = lambda: a",
    "sparse": "from scipy.sparse import eye_array\na = X * eye_array(3).tocsr()\nf = lambda: a",
    "set": "a = {'p', 'q', 'r', X}\nf = lambda: a",
    "partial": "from functools import partial\nf = partial(max, X)",
    "method": "class A:\n def g(self): return X\n def __call__(self): return self.g()\nf = A()",
    "property": "class A:\n @property\n def g(self): return X\nf = lambda: A().g",
    "static": "class A:\n @staticmethod\n def g(): return X\nclass B(A): pass\nf = B",
    "bound": "class A:\n def g(self): return self.a\na = A(); a.a = X\nf = a.g",
    "dataclass": "import dataclasses as d\n@d.dataclass\nclass A:\n a: int = X\nf = lambda: A()",
    "annotated class": "class A:\n a: int = X\n def g(self, b: int): return b\nf = A",
    "named tuple": "import typing\nclass A(typing.NamedTuple):\n a: int = X\nf = lambda: A()",
    "local class": "def f():\n class A:\n  a: int = X\n return A.a",
    "enum": "import enum\nclass A(enum.Enum):\n a = X\nf = lambda: A.a",
    "cached": "from functools import cache\n@cache\ndef g(): return X\nf = lambda: g()",
    "wrapped": "import contextlib\n@contextlib.contextmanager\ndef f(): yield X",
    "decorator": "class A:\n def __init__(self): self.__wrapped__, self.a = max, X\nf = A()",
    "table": "import pandas as pd\na = pd.DataFrame({'p': [0.5, X], 'q': 'r'})\nf = lambda: a",
    "numba": "import numba\n@numba.njit\ndef g(): return X\nf = lambda: g()",
    "network": "import pullback as pb\nnet = pb.ESN([[0.5]], [[X]])\nf = lambda: net",
    "path": "from pathlib import Path\na = Path('X')\nf = lambda: a",
}


def hash_program(program, x, prefix=""):
    namespace = {"__name__": "__main__"}
    exec(prefix + program.replace("X", str(x)), namespace)
    return compute_fingerprint(namespace["f"])


@pytest.mark.parametrize("program", PROGRAMS.values(), ids=PROGRAMS)
def test_only_a_semantic_edit_changes_the_fingerprint(program):
    original = hash_program(program, 1)
    assert hash_program(program, 1, "# a comment\n\nunused = 3\n") == original
    assert hash_program(program, 1, "\n" * 300) == original
    assert hash_program(program, 2) != original


IMPORT_STYLES = {
    "by a name from the grid": "import own.maker as m\nf = lambda kind: getattr(m, kind)()",
    "by a submodule's name": "import own.maker\nf = lambda kind: getattr(own, kind).ring()",
    "imported in the body": "def f():\n from own.maker import ring\n return ring()",
    "submodule imported in the body": "def f():\n from own import maker\n return maker.ring()",
    "imported in the body by full name": "def f():\n import own.maker\n return own.maker.ring()",
}


@pytest.mark.parametrize("program", IMPORT_STYLES.values(), ids=IMPORT_STYLES)
def test_an_edit_to_a_transitive_import_changes_the_fingerprint(program, tmp_path, monkeypatch):
    (package := tmp_path / "own").mkdir()
    (package / "__init__.py").touch()
    (package / "maker.py").write_text("def ring():\n from .sizes import size\n return size()")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def hash_with_size(size):
        (package / "sizes.py").write_text(f"def size(): return {size}")
        try:
            return hash_program(program, 0)
        finally:
            for name in ("own", "own.maker", "own.sizes"):
                sys.modules.pop(name, None)

    original = hash_with_size(1)
    assert hash_with_size(1) == original
    assert hash_with_size(2) != original


def test_cached_properties_are_ignored():
    program = PROGRAMS["network"]
    assert hash_program(program, 1) == hash_program(program + "\nnet.spectral_radius", 1)


def test_evaluated_class_annotations_are_ignored():
    program = PROGRAMS["annotated class"]
    assert hash_program(program, 1) == hash_program(program + "\nA.__annotations__", 1)


def test_a_torch_module_is_hashed_by_its_weights(optional):
    optional("torch")
    program = "import torch\ntorch.manual_seed(X)\nnet = torch.nn.GRU(1, 2)\nf = lambda: net"
    original = hash_program(program, 1)
    assert hash_program(program, 1) == original
    assert hash_program(program, 2) != original


def test_every_process_gives_the_same_fingerprint():
    programs = [PROGRAMS[name] for name in ("set", "method", "dataclass", "enum", "global")]
    script = (
        f"from {compute_fingerprint.__module__} import compute_fingerprint\n"
        f"for program in {programs!r}:\n"
        " exec(program.replace('X', '1'), namespace := {'__name__': '__main__'})\n"
        " print(compute_fingerprint(namespace['f']))"
    )
    output = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert output.split() == [hash_program(program, 1) for program in programs]


def test_a_package_installed_in_any_directory_is_not_user_code(tmp_path, monkeypatch):
    """A cluster's libraries are on PYTHONPATH, and cannot be pickled by value."""
    (info := tmp_path / "lib-1.0.dist-info").mkdir()
    (info / "RECORD").write_text("lib/__init__.py,,\nsingle.py,,\n../../bin/tool,,\n")
    files = ["lib/deep/part.py", "single.py", "library/mine.py", "script.py"]
    assert all(is_user_file(str(tmp_path / name)) for name in files)
    monkeypatch.syspath_prepend(tmp_path)
    assert [is_user_file(str(tmp_path / name)) for name in files] == [False, False, True, True]


def test_public_names_keep_their_format_version_1_fingerprint():
    """The hash is from release 0.1.0. It must not depend on the private module layout."""
    names = [pb.drive, pb.ESN, pb.System, pb.Forecaster, pb.catalog.henon]
    expected = "a3b2ccbe6f25c2e3626f98c9fe7a20dba0048b54ebb9342d0fd0e7508dbf4c18"
    assert compute_fingerprint(names) == expected
