"""Validate a sweep, and run the jobs whose results are not in its store."""

import json
import logging
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import replace
from importlib import import_module
from importlib.metadata import version
from pathlib import Path
from typing import Any

from .._core.errors import InputError
from .._core.formatting import format_count
from .._core.progress import report_progress
from .._inputs.provenance import build_provenance, summarise_input
from .._parallel.dask_pool import DaskPool
from .._parallel.executor import WorkerLostError, map_in_batches
from .._parallel.process_pool import ProcessPool
from .._parallel.serialised_task import SerialisedTask
from .._parallel.threads import get_thread_count
from .fingerprint import compute_fingerprint
from .grid import Grid
from .inputs import SweepInput
from .job import JobRunner, as_measures, requires_geometry
from .network_builders import select_builder
from .plan import Plan, hash_json
from .result_table import ResultTable
from .signatures import accepts_rng, get_function_name
from .store import Appender, Record, open_for_append, read_records

_logger = logging.getLogger("pullback")


class SweepRunner:
    """The constructor validates every argument, before any job starts or any file is written."""

    def __init__(
        self, grid: Grid, read: Callable[[str], SweepInput], network: Any, measures: Any, seed: int
    ) -> None:
        """`read` opens an input by name. `network` is the user's factory, or None."""
        measures, builder = as_measures(measures), select_builder(network)
        # Explicit defaults let a later axis through a default value reuse the stored results.
        defaults, parameters = builder.resolve_defaults(grid), grid.get_point(0).parameters
        defaults = {name: value for name, value in defaults.items() if name not in parameters}
        grid = replace(grid, fixed=defaults | grid.fixed)
        uses_seed = builder.is_seeded or any(map(accepts_rng, filter(callable, measures)))
        if (seed_count := len(grid.seeds)) > 1 and not uses_seed:
            raise InputError(f"{seed_count} seeds need a network with a parameter rng or seed")
        release, code_hash = version("pullback"), compute_fingerprint([builder.identity, *measures])
        inputs, summaries, geometry = {}, {}, requires_geometry(measures)
        for name, raw in {name: read(name) for name in grid.inputs}.items():
            try:
                inputs[name] = raw.prepare_for_jobs(geometry, builder.standardises_input, seed)
            except InputError as error:
                raise InputError(f"the input {name}: {error}") from None
            checksum = build_provenance(raw.recording, seed)["input_sha256"]
            summaries[name] = summarise_input(inputs[name].recording) | {"sha256": checksum}
        names = list(map(get_function_name, measures))
        provenance = {
            "version": release,
            "seed": seed,
            "network": builder.description,
            "fixed": grid.fixed,
            "measures": names,
            "code_sha256": code_hash,
            "inputs": summaries,
        }
        hashes = {name: prepared.compute_hash() for name, prepared in inputs.items()}
        self.plan = Plan(grid, hash_json([release, seed, code_hash, names]), hashes, provenance)
        self._task = SerialisedTask.from_callable(JobRunner(grid, inputs, builder, measures, seed))

    @contextmanager
    def run(self, directory: Path | None, scheduler: Any, *preload: str) -> Iterator[Any]:
        """Run the missing jobs, and yield the Dataset and the number of jobs run, failed or not.

        `directory` stays locked inside the block, so that the caller can write its files there.
        The modules named in `preload` are imported concurrently with the jobs.
        """
        if directory is None:
            yield self._run_jobs(ResultTable(self.plan), lambda _: None, scheduler, preload)
            return
        with open_for_append(directory) as append:
            table = self._resume_from_store(directory, append)
            yield self._run_jobs(table, append, scheduler, ("h5netcdf", *preload))

    def _resume_from_store(self, directory: Path, append: Appender) -> ResultTable:
        """Load the stored results of this plan, and make it the latest plan in the store."""
        table, latest_plan, ignored_count = ResultTable(self.plan), None, 0
        for record in read_records(directory):
            if "plan" in record:
                latest_plan = record
            else:
                ignored_count += not table.add_record(record)
        if ignored_count:
            ignored = format_count(ignored_count, "stored result")
            _logger.info("Ignoring %s of other grids, data or settings.", ignored)
        if json.dumps(latest_plan) != json.dumps(self.plan.to_record()):
            append([self.plan.to_record()])
        return table

    def _run_jobs(
        self, table: ResultTable, append: Appender, scheduler: Any, preload: tuple[str, ...]
    ) -> tuple[Any, int]:
        indices, total = table.find_unfinished_indices(), len(self.plan.grid)
        counts = f"{table.count_status('ok'):,} stored, {len(indices):,} to compute"
        _logger.info("%s: %s.", format_count(total, "cell"), counts)
        if not indices:
            return table.to_dataset(), 0
        is_local, completed = scheduler is None, total - len(indices)
        workers = min(get_thread_count(), len(indices))
        pool = ProcessPool(self._task, workers) if is_local else DaskPool(self._task, scheduler)
        with ThreadPoolExecutor(1) as importer, closing(pool):
            importer.map(import_module, ("xarray", *preload))
            report_progress("Computing the cells", completed, total)
            for batch in map_in_batches(pool, indices, isolated=is_local):
                append(records := [self._create_record(*item) for item in batch])
                for record in records:
                    table.add_record(record)
                report_progress("Computing the cells", completed := completed + len(records), total)
        if failed_count := table.count_status("failed"):
            failed = format_count(failed_count, "cell")
            _logger.warning("%s failed. The first: %s", failed, table.get_first_error())
        return table.to_dataset(), len(indices)

    def _create_record(self, index: int, outcome: Record | WorkerLostError) -> Record:
        point = self.plan.grid.get_point(index)
        if isinstance(outcome, WorkerLostError):
            outcome = {"error": f"its worker died twice ({outcome})"}
        return {"key": self.plan.compute_key(point), **point._asdict(), **outcome}
