"""A command that runs out of memory or disk space prints one error and keeps existing files."""

import os
import subprocess
import sys

import numpy as np
import pytest
from signals import simulate_orbit

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full and /proc")

RUN_MAIN = "\nfrom pullback._cli.app import main\nmain()"
DIMENSION = ["dimension", "henon.npy", "--out", "out"]
OLD_FILES = {
    "dimension.html": '<meta name="generator" content="pullback">',
    "dimension.json": '{"generator": "pullback"}',
}


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    """It holds a recording, and the output of an earlier run."""
    monkeypatch.chdir(tmp_path)
    np.save("henon.npy", simulate_orbit("henon", 3000))
    (tmp_path / "out").mkdir()
    for name, text in OLD_FILES.items():
        (tmp_path / "out" / name).write_text(text)


def run_main(arguments, setup="", **options):
    """Run the command after the Python code `setup`, which injects the fault."""
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
    command = [sys.executable, "-c", setup + RUN_MAIN, *arguments]
    return subprocess.run(command, text=True, timeout=600, **options)


def assert_one_error(result, cause):
    assert result.returncode in (1, 2), result.stderr
    assert "Traceback" not in result.stderr
    errors = [
        line for line in result.stderr.splitlines() if line.startswith(("Error", "Exception"))
    ]
    assert errors == result.stderr.splitlines()[-1:]
    assert cause in errors[0]


def read_output_files(directory):
    return {path.name: path.read_text() for path in (directory / "out").iterdir()}


COMMANDS = [["--help"], ["--version"], ["inspect", "henon.npy"], ["inspect", "henon.npy", "--json"]]


@pytest.mark.parametrize("arguments", COMMANDS, ids=" ".join)
@pytest.mark.parametrize("unbuffered", ["", "1"])
def test_standard_output_on_a_full_disk(arguments, unbuffered):
    with open("/dev/full", "w") as full:  # noqa: PTH123
        environment = os.environ | {"PYTHONUNBUFFERED": unbuffered}
        result = run_main(arguments, stdout=full, env=environment)
    assert_one_error(result, "standard output: No space left")


@pytest.mark.parametrize("arguments", COMMANDS, ids=" ".join)
def test_a_closed_pipe(arguments):
    reader, writer = os.pipe()
    os.close(reader)
    result = run_main(arguments, stdout=writer)
    os.close(writer)
    assert_one_error(result, "standard output: Broken pipe")


def test_a_closed_standard_output():
    result = run_main(COMMANDS[-1], preexec_fn=lambda: os.close(1))
    assert_one_error(result, "standard output: Bad file descriptor")


def test_the_files_are_written_even_if_both_streams_fail(tmp_path):
    with open("/dev/full", "w") as full:  # noqa: PTH123
        assert run_main(DIMENSION, stdout=full, stderr=full).returncode == 1
    assert '"status": "ok"' in read_output_files(tmp_path)["dimension.json"]


@pytest.mark.parametrize("size_limit", [0, 20_000])
def test_an_output_directory_on_a_full_disk(tmp_path, size_limit):
    setup = (
        "import matplotlib.font_manager, resource\n"
        f"resource.setrlimit(resource.RLIMIT_FSIZE, ({size_limit},) * 2)"
    )
    assert_one_error(run_main(DIMENSION, setup), "cannot write out/dimension.")
    assert read_output_files(tmp_path) == OLD_FILES


@pytest.mark.parametrize("headroom_megabytes", [5, 30, 250])
def test_an_address_space_limit(tmp_path, headroom_megabytes):
    """The limit is reached in the imports: NumPy's, and then the larger libraries'."""
    setup = f"""
import resource, pullback._cli.app
size = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (size + {headroom_megabytes} * 2**20,) * 2)
"""
    assert_one_error(run_main(DIMENSION, setup), "memory")
    assert read_output_files(tmp_path) == OLD_FILES


# Each defines `fail`, which replaces a step of the command after its computation.
FAILURES = {
    "allocation": "def fail(*_): np.empty(2**58, np.uint8)",
    "worker thread": """
def fail(*_): list(map_parallel(bytearray, [1, 2**58], blocking=True))
""",
    "background thread": """
def fail(*_):
    thread = threading.Thread(target=bytearray, args=[2**58])
    thread.start(), thread.join()
""",
    "thread start": """
def fail(*_):
    threading.stack_size(2**50)
    threading.Thread(target=print).start()
""",
    "wrapped by a library": """
def fail(*_):
    try: bytearray(2**58)
    except MemoryError: raise ValueError("compilation failed") from None
""",
}
PATCH_SAVE = """
import threading, numpy as np
from pullback._parallel.threads import map_parallel
from pullback._cli import console
console.save_files = fail
"""


@pytest.mark.parametrize("failure", FAILURES.values(), ids=FAILURES)
def test_a_memory_failure_inside_a_command(tmp_path, failure):
    assert_one_error(run_main(DIMENSION, failure + PATCH_SAVE), "out of memory")
    assert read_output_files(tmp_path) == OLD_FILES


def test_a_bug_is_not_reported_as_a_lack_of_memory():
    result = run_main(DIMENSION, "def fail(*_): 1 / 0" + PATCH_SAVE)
    assert "ZeroDivisionError" in result.stderr
    assert "out of memory" not in result.stderr
