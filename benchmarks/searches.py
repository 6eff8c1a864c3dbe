"""Forecast skill of the networks from `tune`: `python benchmarks/searches.py PART [--seeds N]`.

Prints Markdown tables. The recordings come from the directory that PULLBACK_DATA names.
"""

import argparse
import os
import time
from pathlib import Path

import numpy as np
import optuna
from reservoirpy.nodes import Reservoir, Ridge

import pullback as pb
from pullback._forecasting.evaluation.baselines import build_analogue_stream
from pullback._forecasting.scaled_series import ScaledSeries
from pullback._forecasting.tuning.model_families import AXIS_COUNT, INITIAL_POINTS
from pullback._forecasting.tuning.tune import create_search
from pullback._forecasting.valid_time import ForecastOrigins
from pullback._series.standardised_series import standardise_series

ROW_COUNT, UNITS, ORIGIN_COUNT, HISTORY_ROWS = 10_000, 200, 40, 1000


def load_recordings():
    directory = Path(os.environ["PULLBACK_DATA"])
    return {
        "Laser": np.loadtxt(directory / "laser.txt")[:ROW_COUNT, None],
        "Shinriki": np.loadtxt(directory / "shinriki1.txt")[::5, :1][:ROW_COUNT],
    }


def simulate_series(system, columns=slice(None), noise=0.0, rows=ROW_COUNT):
    values = pb.trajectory(system, rows, rng=1)[:, columns]
    return values + noise * values.std(axis=0) * np.random.default_rng(1).normal(size=values.shape)


def step_ikeda(x, u):
    angle = 0.4 - 6 / (1 + x @ x)
    cos, sin = np.cos(angle), np.sin(angle)
    return np.array([1 + 0.9 * (x[0] * cos - x[1] * sin), 0.9 * (x[0] * sin + x[1] * cos)])


def load_all_series():
    """The search was developed on the first four, and never changed for the rest."""
    return load_recordings() | {
        "Lorenz": simulate_series(pb.catalog.lorenz(dt=0.02)),
        "Hénon": simulate_series(pb.catalog.henon()),
        "Rössler x, 1% noise": simulate_series(pb.catalog.rossler(dt=0.3), slice(1), 0.01),
        "Mackey-Glass": simulate_series(pb.catalog.mackey_glass(dt=4), slice(1)),
        "Lorenz-96, 6 sites": simulate_series(pb.catalog.lorenz96(6)),
        "Ikeda, 0.5% noise": simulate_series(pb.Map(step_ikeda, states=2), noise=0.005),
    }


def choose_origins(first, stop):
    return np.linspace(first, stop - (stop - first) // 4, ORIGIN_COUNT).astype(int)


def exceeds_threshold(forecast, truth, standard_deviations):
    return ~(np.sqrt((((forecast - truth) / standard_deviations) ** 2).mean(axis=-1)) <= 0.4)


def measure_valid_time(model, values):
    """Return the median valid time in steps over the last fifth, by the public `forecast`."""
    valid_times = []
    for row in choose_origins(len(values) * 4 // 5, len(values)):
        forecast = model.forecast(values[row - HISTORY_ROWS : row], len(values) - row)
        has_failed = exceeds_threshold(forecast, values[row:], values.std(axis=0))
        valid_times.append(np.argmax(np.r_[has_failed, True]))
    return np.median(valid_times)


def measure_analogue_valid_time(values):
    """Return the valid time of `tune`'s analogue baseline, from the same forecast origins."""
    training, rows = ScaledSeries(values[:8000]), choose_origins(8000, ROW_COUNT)
    origins = ForecastOrigins(ScaledSeries(values), rows, ROW_COUNT - rows)
    forecasts = build_analogue_stream(training, standardise_series(training), origins)
    return origins.measure_horizon(forecasts).steps


def measure_reservoirpy_valid_time(reservoir, readout, values, first, stop):
    """Stop each rollout at its first error above the threshold, to save search time."""
    reservoir.reset()
    states, valid_times = reservoir.run(values[first - 300 : stop]), []
    for row in choose_origins(first, stop):
        reservoir.state, steps = {"out": states[row - first + 299]}, 0
        output = readout(reservoir.state["out"])
        while row + steps < stop and not exceeds_threshold(output, values[row + steps], 1):
            output, steps = readout(reservoir(output)), steps + 1
        valid_times.append(steps)
    return np.median(valid_times)


def search_reservoirpy(values, seed):
    """Rank 40 random configurations by their closed-loop valid time on rows 6,000 to 8,000."""
    values, rng, trials = (values - values.mean()) / values.std(), np.random.default_rng(seed), []
    for _ in range(40):
        radius, leak, scale, ridge = 10 ** rng.uniform([-1, -1, -1.5, -10], [0.2, 0, 0.5, -2])
        settings = {
            "sr": radius,
            "lr": leak,
            "input_scaling": scale,
            "bias": rng.uniform(-1, 1, UNITS),
        }
        reservoir = Reservoir(UNITS, **settings, seed=int(rng.integers(2**31)))
        readout = Ridge(ridge=ridge).fit(reservoir.run(values[:5999]), values[1:6000], warmup=200)
        score = measure_reservoirpy_valid_time(reservoir, readout, values, 6000, 8000)
        trials.append((score, reservoir, readout))
    _, reservoir, readout = max(trials, key=lambda trial: trial[0])
    return measure_reservoirpy_valid_time(reservoir, readout, values, 8000, ROW_COUNT)


def time_call(call, *arguments, clock=time.perf_counter, **options):
    start = clock()
    return call(*arguments, **options), clock() - start


def format_summary(values):
    return f"{np.median(values):,.4g} ({min(values):,.4g} to {max(values):,.4g})"


def compare_on_recordings(seeds):
    print("| Recording | `tune` | ReservoirPy | Analogue | Climate holds | Our s | Their s |")
    print("|---" * 7 + "|")
    for name, values in load_recordings().items():
        tuned, seconds = zip(*(time_call(pb.tune, values, rng=seed) for seed in seeds), strict=True)
        peer_valid_times, peer_seconds = zip(
            *(time_call(search_reservoirpy, values, s) for s in seeds), strict=True
        )
        columns = [
            format_summary([measure_valid_time(item.best, values) for item in tuned]),
            format_summary(peer_valid_times),
            f"{measure_analogue_valid_time(values):g}",
            f"{sum(item.climate.verdict == 'holds' for item in tuned)} of {len(seeds)}",
            *(f"{np.median(item):.1f}" for item in (seconds, peer_seconds)),
        ]
        print("|", " | ".join([name, *columns]), "|", flush=True)


def evaluate_on_clean_data(seeds):
    print("| System | Valid time, Lyapunov times | Learned exponents |\n|---|---|---|")
    for name, system, exponent, count in (
        ("Lorenz", pb.catalog.lorenz(dt=0.02), 0.906 * 0.02, 3),
        ("Hénon", pb.catalog.henon(), 0.4192, 2),
    ):
        values = simulate_series(system, rows=20_000)
        models = [pb.tune(values, units=300, dt=system.dt, rng=seed).best for seed in seeds]
        spectra = np.transpose([model.lyapunov_spectrum().exponents[:count] for model in models])
        times = format_summary([measure_valid_time(model, values) * exponent for model in models])
        print(f"| {name} | {times} | {'; '.join(map(format_summary, spectra))} |", flush=True)


def run_optuna_search(values, sampler, seconds, seed):
    """Return the best model that `train` fits within `seconds`, from `tune`'s search space."""
    start, training, models = time.process_time(), values[: len(values) * 4 // 5], []
    search = create_search(ScaledSeries(training), UNITS, seed)
    search.run_initial_trials(len(INITIAL_POINTS), False)
    study = optuna.create_study(sampler=sampler, direction="maximize")
    while not models or time.process_time() - start < seconds:
        trial = study.ask()
        point = np.array([trial.suggest_float(str(axis), 0, 1) for axis in range(AXIS_COUNT)])
        settings = search.space.decode_point(point, trial.number, search.one_step_error)
        try:
            models.append(
                pb.train(search.space.build_network(settings), training, noise=settings.noise)
            )
            study.tell(trial, models[-1].validation)
        except pb.InputError:  # The network lacks the echo state property.
            study.tell(trial, 0)
    return max(models, key=lambda model: model.validation)


def compare_search_methods(seeds):
    """Use one thread and CPU time, which equals the wall time on an idle machine."""
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    print("| System | `tune` | No pruning | Random search | Optuna | Pruned | s | No pruning, s |")
    print("|---" * 8 + "|")
    for name, values in load_all_series().items():
        rows = []
        for seed in seeds:
            options = {"rng": seed, "clock": time.process_time}
            tuned, seconds = time_call(pb.tune, values, **options)
            unpruned, unpruned_seconds = time_call(pb.tune, values, screen=False, **options)
            samplers = optuna.samplers.RandomSampler(seed), optuna.samplers.TPESampler(seed=seed)
            baselines = [run_optuna_search(values, sampler, seconds, seed) for sampler in samplers]
            models = [tuned.best, unpruned.best, *baselines]
            valid_times = [measure_valid_time(model, values) for model in models]
            pruned_count = sum(trial.first_score is None for trial in tuned.trials)
            rows.append([*valid_times, pruned_count, seconds, unpruned_seconds])
        columns = (f"{item:,.4g}" for item in np.median(rows, axis=0).round(1))
        print("|", " | ".join([name, *columns]), "|", flush=True)


def main():
    parts = {
        "recordings": compare_on_recordings,
        "clean": evaluate_on_clean_data,
        "rivals": compare_search_methods,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--seeds", type=int, default=5)
    arguments = parser.parse_args()
    warm_up_series = simulate_series(pb.catalog.henon(), slice(1), 0.01, 2000)
    pb.tune(warm_up_series, units=40, budget=4)  # Compile the kernels before timing.
    with pb.threads(1 if arguments.part == "rivals" else None):
        parts[arguments.part](range(arguments.seeds))


if __name__ == "__main__":
    main()
