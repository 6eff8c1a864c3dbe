"""The public functions: run a parameter sweep, and load its stored results."""

from __future__ import annotations  # `inspect.signature` cannot evaluate `Dataset`.

import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from typing import TYPE_CHECKING, Any

from .._core.errors import InputError
from .._core.validation import Seed, as_count, as_path, as_seed
from .._io.write import check_writable, write_files
from .._parallel.threads import threads
from . import store
from .grid import build_grid
from .inputs import index_inputs_by_name, open_input
from .job import DEFAULT_MEASURES, Measure
from .plan import Plan
from .result_table import CSV_FILE_NAME, NETCDF_FILE_NAME, ResultTable, serialise_results
from .runner import SweepRunner

if TYPE_CHECKING:
    from xarray import Dataset


def sweep(
    inputs: Any,
    vary: Mapping[str, Any] | None = None,
    *,
    sample: Mapping[str, Sequence[Any]] | None = None,
    samples: int | None = None,
    fixed: Mapping[str, Any] | None = None,
    seeds: int | Sequence[int] = 1,
    measures: Measure | Sequence[Measure] = DEFAULT_MEASURES,
    network: Callable[..., Any] | None = None,
    dt: float | None = None,
    out: str | os.PathLike[str] | None = None,
    jobs: int | None = None,
    scheduler: Any = None,
    rng: Seed = None,
) -> Dataset:
    """Measure a network at every grid point (cell): each input, parameter value and seed.

    Parameters
    ----------
    inputs : array_like, str, path, list or dict
        A series, a file or the name of a built-in signal; a list of files and names; or a dict
        that maps names to any of these.
    vary : dict, optional
        The values of each parameter that is an axis of the grid.
    sample : dict, optional
        The range of each sampled parameter, as ``(low, high)`` or ``(low, high, "log")``.
    samples : int, optional
        The number of quasi-random (scrambled Sobol) points to draw from the ranges in `sample`.
    fixed : dict, optional
        Parameters that have the same value at every grid point.
    seeds : int or sequence of int, default 1
        The networks' seeds, or a number of consecutive seeds that start at `rng`.
    measures : str, callable or sequence of these
        Any of "diagnosis", "echo_state", "dimension" and "exponents" (by default, these four),
        "echo_index" and "horizon", and functions ``measure(network, series)`` that return a
        number, a string, or a list or dict of those. A function that declares `rng` receives it.
    network : callable, optional
        A factory that maps the parameters to a network, which is driven by the input unchanged.
        It also receives `inputs` (the channel count), `rng` and `seed` if it declares them.
        The default is `ESN.random`, driven by the standardised input.
    dt : float, optional
        The sampling interval of the inputs.
    out : str or path, optional
        The output directory. Each result is stored there when its job finishes, and is reused by
        later runs. results.nc and results.csv are written at the end.
    jobs : int, optional
        The number of local worker processes. The default is one for each core.
    scheduler : str or distributed.Client, optional
        A Dask scheduler, whose workers replace the local processes.
    rng : int or numpy.random.Generator, optional
        The first of the `seeds`. It also seeds the built-in signals, the sample and the estimators.

    Returns
    -------
    xarray.Dataset
        One variable for each measured value, over the dimensions input, the axes of `vary`,
        sample (if any) and seed. A job that raises has `status` "failed" and a `reason`, and does
        not stop the others. Exponents are per unit of time if `dt` is known, otherwise per step.

    Examples
    --------
    >>> results = pb.sweep(
    ...     np.arange(5.0),
    ...     {"gain": [1, 2]},
    ...     network=lambda gain: gain,
    ...     measures=lambda network, series: {"total": network * series.sum()},
    ...     jobs=1,
    ... )
    >>> results.total.squeeze().values.tolist()
    [10.0, 20.0]
    """
    seed, sources = as_seed(rng), index_inputs_by_name(inputs)
    grid = build_grid(list(sources), vary, sample, samples, fixed, seeds, seed)
    thread_limit = nullcontext() if jobs is None else threads(as_count(jobs, "jobs"))
    directory = None if out is None else as_path(out, "out")
    check_writable([directory / CSV_FILE_NAME, directory / NETCDF_FILE_NAME] if directory else [])
    with thread_limit:
        runner = SweepRunner(
            grid, lambda name: open_input(name, sources[name], dt, seed), network, measures, seed
        )
        with runner.run(directory, scheduler) as (results, _):
            if directory:
                files = serialise_results(results)
                write_files({directory / name: content for name, content in files.items()})
    return results


def load_sweep(folder: str | os.PathLike[str]) -> Dataset:
    """Load the results of the latest sweep in a directory, even while it runs. No code is executed.

    Parameters
    ----------
    folder : str or path
        The output directory: the `out` of `sweep`.

    Returns
    -------
    xarray.Dataset
        As from `sweep`. Grid points (cells) that have not finished have `status` "pending".

    Examples
    --------
    >>> functions = {"network": lambda k: k, "measures": lambda network, series: network**2}
    >>> _ = pb.sweep([0], {"k": [2, 3]}, out="study", jobs=1, **functions)
    >>> pb.load_sweep("study").value.squeeze().values.tolist()
    [4.0, 9.0]
    """
    directory = as_path(folder, "folder")
    if not os.path.isfile(path := directory / store.FILE_NAME):  # noqa: PTH113 - It never raises.
        raise InputError(f"folder must hold a sweep's {store.FILE_NAME}; {directory} has none")
    try:
        plans = [record for record in store.read_records(directory) if "plan" in record]
        if not plans:
            raise InputError(f"{path} has no plan record; run the sweep again")
        table = ResultTable(Plan.from_record(plans[-1]))
        for record in store.read_records(directory):
            if "plan" not in record:
                table.add_record(record)
        return table.to_dataset()
    except InputError:
        raise
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        raise InputError(f"{path} is corrupt: {error!r}") from None
