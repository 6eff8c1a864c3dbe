"""A cached kernel is reused until any source file of `_kernels` changes, and no longer."""

import os
import re
import shutil
import subprocess
import sys
import venv
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
KERNELS = Path("src/pullback/_kernels")
KERNEL_SOURCE = """
from ..compile import compile_kernel
from .inner.included import get_value

@compile_kernel
def run_probe():
    return get_value()
"""
INCLUDED_SOURCE = """
from ...compile import inline_kernel

@inline_kernel
def get_value():
    return {value}
"""
PROBE_SCRIPT = """
from pullback._kernels.probe.outer import run_probe
print(run_probe(), "cached" if run_probe.stats.cache_hits else "compiled")
"""


@pytest.fixture
def project(tmp_path):
    """A copy of the project, with a kernel that includes a file from a subpackage."""
    directory = tmp_path / "project"
    shutil.copytree(ROOT / "src", directory / "src", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, directory)
    probe = directory / KERNELS / "probe"
    (probe / "inner").mkdir(parents=True)
    (probe / "__init__.py").touch()
    (probe / "inner/__init__.py").touch()
    (probe / "outer.py").write_text(KERNEL_SOURCE)
    set_included_value(directory, 1)
    return directory


def set_included_value(project, value):
    """Edit the included file without changing its size or its modification time."""
    path = project / KERNELS / "probe/inner/included.py"
    path.write_text(INCLUDED_SOURCE.format(value=value))
    os.utime(path, (1e9, 1e9))


def create_environment(**variables):
    inherited = {name: value for name, value in os.environ.items() if "NUMBA" not in name}
    return inherited | {"PYTHONPATH": ""} | {name: str(value) for name, value in variables.items()}


def run_probe(python, setup="", **variables):
    command = [python, "-B", "-c", setup + PROBE_SCRIPT]
    return subprocess.check_output(command, text=True, env=create_environment(**variables)).strip()


def run_from_source(project, setup=""):
    return run_probe(sys.executable, setup, PYTHONPATH=project / "src")


def test_upgrading_an_installed_wheel_replaces_the_kernel(project, tmp_path, optional):
    builders = optional("hatchling.builders.wheel")
    venv.create(prefix := tmp_path / "venv", symlinks=os.name == "posix")
    python = prefix / ("bin/python" if os.name == "posix" else "Scripts/python.exe")

    def install_release(version):
        metadata = project / "pyproject.toml"
        text = re.sub(r"(?m)^version = .*", f'version = "{version}"', metadata.read_text())
        metadata.write_text(text)
        [wheel] = builders.WheelBuilder(str(project)).build(versions=["standard"])
        pip = [sys.executable, "-m", "pip", "--python", python, "install", "-q", "-U"]
        subprocess.run([*pip, "--no-deps", "--no-index", wheel], check=True, env=environment)

    environment = create_environment()
    install_release("9000.1")
    [site_packages] = prefix.rglob("site-packages")
    (site_packages / "dependencies.pth").write_text("\n".join(sys.path))
    locations = [
        {},
        {"NUMBA_CACHE_DIR": tmp_path / "explicit"},
        # The location that a read-only installation uses.
        {"NUMBA_CACHE_LOCATOR_CLASSES": "UserWideCacheLocator", "XDG_CACHE_HOME": tmp_path / "xdg"},
    ]
    assert [run_probe(python, **location) for location in locations] == ["1 compiled"] * 3
    assert [run_probe(python, **location) for location in locations] == ["1 cached"] * 3
    file_count = len(list(tmp_path.rglob("*.nb[ci]")))
    assert file_count > 0

    set_included_value(project, 2)
    install_release("9000.2")
    assert [run_probe(python, **location) for location in locations] == ["2 compiled"] * 3
    assert len(list(tmp_path.rglob("*.nb[ci]"))) == file_count


def test_editing_the_source_tree_replaces_the_kernel_and_its_files(project):
    assert run_from_source(project) == "1 compiled"
    [first_file] = project.rglob("*.nbc")
    # The file of a kernel that has since been renamed.
    shutil.copy(first_file, first_file.with_name(f"renamed{first_file.name}"))
    set_included_value(project, 2)
    assert [run_from_source(project) for _ in range(2)] == ["2 compiled", "2 cached"]
    assert len(list(project.rglob("*.nbc"))) == 1


def test_a_file_edited_after_the_import_is_not_cached_under_the_old_hash(project):
    included = project / KERNELS / "probe/inner/included.py"
    edit = (
        "import pathlib, pullback._kernels.compile\n"
        f"pathlib.Path({str(included)!r}).write_text({INCLUDED_SOURCE.format(value=2)!r})"
    )
    assert run_from_source(project, edit) == "2 compiled"
    set_included_value(project, 1)
    assert run_from_source(project) == "1 compiled"


@pytest.mark.skipif(os.name != "posix", reason="needs resource limits")
@pytest.mark.parametrize("size_limit", [0, 2000])
def test_a_failed_cache_write_falls_back_to_compilation(project, size_limit):
    assert run_from_source(project) == "1 compiled"
    set_included_value(project, 2)
    limit = f"import resource; resource.setrlimit(resource.RLIMIT_FSIZE, ({size_limit},) * 2)"
    assert run_from_source(project, limit) == "2 compiled"
    assert not list(project.rglob("*.tmp.*"))
    assert run_from_source(project) == "2 compiled"


def test_a_truncated_cache_file_is_replaced(project):
    run_from_source(project)
    [path] = project.rglob("*.nbc")
    path.write_bytes(path.read_bytes()[:1000])
    assert [run_from_source(project) for _ in range(2)] == ["1 compiled", "1 cached"]


def test_all_compiled_code_is_inside_the_hashed_package():
    pattern = re.compile(r"^\s*@(\w+_kernel|intrinsic|njit)\b", re.MULTILINE)
    paths = [path for path in ROOT.glob("src/**/*.py") if pattern.search(path.read_text("utf-8"))]
    assert paths
    assert [path for path in paths if not path.is_relative_to(ROOT / KERNELS)] == []
