import gc
import os
import re
import subprocess
import sys
import threading
import time
import weakref
from itertools import islice
from pathlib import Path

import pytest

import pullback as pb
from pullback._parallel.threads import get_thread_count, map_parallel, raise_if_cancelled

ROOT = Path(__file__).parent.parent
EXAMPLES = {
    page.name: "\n".join(blocks)
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    if (blocks := re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.S))
}
COUNT = "import pullback as pb; print(pb.correlation_sum([0, 1, 3], [1, 2]).counts)"


def run_python(script, **environment):
    return subprocess.check_output(
        [sys.executable, "-c", script], text=True, env=os.environ | environment
    )


@pytest.mark.parametrize("page", EXAMPLES)
def test_the_examples_in_the_docs_run(page, tmp_path, monkeypatch, optional):
    for package in set(
        re.findall(r"(?:import|from) (torch|reservoirpy|distributed)", EXAMPLES[page])
    ):
        optional(package)
    monkeypatch.chdir(tmp_path)
    exec(EXAMPLES[page], {})


def test_every_public_name_loads_and_is_documented():
    documented = re.findall(r"::: pullback\.(\w+)", (ROOT / "docs/api.md").read_text("utf-8"))
    assert sorted(documented) == sorted(pb.__all__)
    assert all(getattr(pb, name).__doc__ for name in pb.__all__)


def test_starting_the_command_imports_no_numerical_library():
    loaded = run_python("import sys, pullback._cli.app; print(*sys.modules)").split()
    assert not {"numpy", "numba", "scipy", "pandas", "matplotlib"} & set(loaded)


def test_kernels_are_cached_on_disk():
    run_python(COUNT)
    log = run_python(COUNT, NUMBA_DEBUG_CACHE="1")
    assert "data loaded" in log
    assert "data saved" not in log


def test_kernels_run_without_a_cache_directory():
    environment = {"NUMBA_CACHE_LOCATOR_CLASSES": "UserProvidedCacheLocator", "NUMBA_CACHE_DIR": ""}
    assert run_python(COUNT, **environment) == "[1 2]\n"


def test_workers_stop_when_their_caller_does():
    started, stopped = threading.Event(), threading.Event()

    def run_task(_):
        if threading.current_thread() is threading.main_thread():
            started.wait(5)
            raise KeyboardInterrupt
        started.set()
        try:
            while not stopped.wait(0.01):
                raise_if_cancelled()
        finally:
            stopped.set()

    with pytest.raises(KeyboardInterrupt):
        list(map_parallel(run_task, range(2)))
    assert stopped.wait(30) if started.is_set() else not stopped.is_set()


def test_tasks_see_the_same_settings_on_any_thread_and_the_first_error_is_raised():
    def run_task(index):
        time.sleep(0.002 * (index % 3))
        if index in (20, 21):
            raise ValueError(index)
        return index, get_thread_count()

    results = map_parallel(run_task, range(40))
    assert list(islice(results, 20)) == [(index, 1) for index in range(20)]
    with pytest.raises(ValueError, match="20"):
        next(results)


def test_a_tasks_data_is_freed_without_the_collector():
    data, freed = {1, 2}, threading.Event()
    weakref.finalize(data, freed.set)
    gc.disable()
    try:
        assert list(map_parallel(data.__contains__, range(3))) == [False, True, True]
        del data
        assert freed.wait(10)
    finally:
        gc.enable()
