"""Every public callable returns a valid result or raises `InputError`, for any argument.

PULLBACK_EVERY_CASE=1 tries every invalid value in every argument, instead of a seeded sample.
"""

import inspect
import itertools
import json
import os

import numpy as np
import pytest
from calls import INVALID_VALUES, build_valid_calls, get_parameter_names, write_input_files

import pullback as pb
from pullback._core.results import Result

SAMPLE_SIZE = 6  # invalid values for each argument


@pytest.fixture(scope="module", autouse=True)
def input_directory(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("calls"))
        write_input_files()
        yield


def call_and_check(function, arguments):
    """Call `function`, check that the result has no NaN, and return it as comparable data."""
    result = function(**arguments)
    if function is pb.threads:
        with result:
            return None
    if isinstance(result, pb.System):
        simulate = pb.drive if result.inputs else pb.trajectory
        if result.transient > 10_000:
            return None
        x0 = result.draw_states(1, np.random.default_rng(0))[0]
        result = simulate(result, np.ones((3, result.inputs)) if result.inputs else 3, x0=x0)
    if isinstance(result, np.ndarray | float):
        assert not np.isnan(result).any()
        return np.asarray(result).tolist()
    if not isinstance(result, Result):
        return None
    assert " nan" not in str(result)
    return json.dumps(result.to_dict(), allow_nan=False)


def test_every_public_function_is_called():
    public = {name for name in pb.__all__ if inspect.isfunction(getattr(pb, name))}
    assert public <= set(build_valid_calls())


def generate_invalid_calls(exhaustive):
    rng = np.random.default_rng(0)
    for name, (function, valid) in build_valid_calls().items():
        for argument in get_parameter_names(function):
            count = len(INVALID_VALUES)
            for k in range(count) if exhaustive else rng.choice(count, SAMPLE_SIZE, replace=False):
                # Without `quick`, `reproduce` is valid but slow.
                if argument != "quick":
                    value = INVALID_VALUES[k]
                    yield f"{name}({argument}={value!r:.40})", function, valid | {argument: value}


def test_invalid_arguments_raise_only_input_error():
    failures = []
    for label, function, arguments in generate_invalid_calls(os.environ.get("PULLBACK_EVERY_CASE")):
        try:
            call_and_check(function, arguments)
        except pb.InputError:
            continue
        except Exception as error:
            failures.append(f"{label}: {error!r:.100}")
    assert not failures, "\n".join(failures)


def to_read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


CONVERTERS = (
    to_read_only,
    np.asfortranarray,
    np.ndarray.tolist,
    lambda array: array.astype(">f8"),
    lambda array: array.repeat(2, axis=-1)[..., ::2],
    lambda array: array.astype(np.float32) if (array == array.astype(np.float32)).all() else array,
)


def test_results_are_independent_of_array_layout_and_dtype():
    for (name, (function, valid)), convert in itertools.product(
        build_valid_calls().items(), CONVERTERS
    ):
        arrays = {
            key: convert(value) for key, value in valid.items() if isinstance(value, np.ndarray)
        }
        seeded = valid | ({"rng": 0} if "rng" in get_parameter_names(function) else {})
        if arrays:
            assert call_and_check(function, seeded | arrays) == call_and_check(function, seeded), (
                name
            )
