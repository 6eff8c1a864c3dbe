"""Shared fixtures. Tests skip without the external data or an optional package, except in CI."""

import importlib
import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

import pullback as pb

COMMAND = [sys.executable, "-m", "pullback"]

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("seeded")


def skip_or_fail(reason):
    if os.environ.get("PULLBACK_NO_SKIPS"):
        pytest.fail(reason)
    pytest.skip(reason)


@pytest.fixture(scope="session")
def data():
    """The directory of real recordings."""
    directory = os.environ.get("PULLBACK_DATA")
    if not directory or not Path(directory).is_dir():
        skip_or_fail("PULLBACK_DATA does not name the directory of real recordings")
    return Path(directory)


@pytest.fixture(scope="session")
def optional():
    """Imports a package that the tests do not require."""

    def import_or_skip(name):
        try:
            return importlib.import_module(name)
        except ImportError:
            skip_or_fail(f"{name} is not installed")

    return import_or_skip


@pytest.fixture(scope="session")
def reproduction(tmp_path_factory, run_command):
    """The output directory of the quick run of every experiment."""
    directory = tmp_path_factory.mktemp("reproduction")
    run_command("reproduce", "all", "--quick", "--out", directory, check=True)
    return directory


@pytest.fixture
def read_content(tmp_path):
    """Writes text or bytes to a file, and reads it with `read_series`."""

    def read_content(content, name="signal", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return pb.read_series(tmp_path / name, **options)

    return read_content


@pytest.fixture(scope="session")
def run_command():
    """Runs `pullback` with these arguments. Keywords go to `subprocess.run`."""

    def run_command(*arguments, **settings):
        defaults = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "encoding": "utf-8"}
        return subprocess.run([*COMMAND, *map(str, arguments)], **defaults | settings)

    return run_command
