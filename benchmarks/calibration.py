"""Error and interval coverage on sets of known dimension: `python benchmarks/calibration.py`.

Prints Markdown tables. The peers, which are slow, run on the first `--peer-seeds` seeds if they
are installed: tsdynamics and scikit-dimension.
"""

import argparse
import warnings
from importlib.util import find_spec

import numpy as np
from reference_sets import DEVELOPMENT, HELD_OUT, NOISES, POINT_COUNT, SIGNALS

import pullback as pb


def estimate_with_tsdynamics(points):
    from tsdynamics.analysis import correlation_dimension

    return float(correlation_dimension(points))


def estimate_with_two_nn(points):
    from skdim.id import TwoNN

    return TwoNN().fit(np.pad(points, [(0, 0), (0, 1)])).dimension_  # It needs two columns.


PEERS = {
    "tsdynamics": (estimate_with_tsdynamics, "tsdynamics"),
    "TwoNN": (estimate_with_two_nn, "skdim"),
}


def compute_relative_error(values, true_value):
    return np.mean(np.abs(np.array(values, float) / true_value - 1)) if len(values) else np.nan


def select_accepted_estimates(estimates):
    return [estimate for estimate in estimates if estimate.value]


def get_values(estimates):
    return [estimate.value for estimate in estimates]


def count_covering(estimates, true_value):
    """Return the number of `estimates` whose interval contains `true_value`."""
    return sum(low <= true_value <= high for low, high in (item.interval for item in estimates))


def format_row(*columns):
    return f"| {' | '.join(columns)} |"


def evaluate_set(reference_set, seed_count, peers, peer_seed_count):
    samples = map(reference_set.draw_points, range(seed_count))
    accepted = select_accepted_estimates(map(pb.dimension, samples))
    row = {
        "mean": np.mean(get_values(accepted)),
        "error": compute_relative_error(get_values(accepted), reference_set.true_dimension),
        "covered": count_covering(accepted, reference_set.true_dimension),
        "accepted": len(accepted),
        "half_widths": [np.ptp(estimate.interval) / 2 / estimate.value for estimate in accepted],
    }
    for name, call in peers.items():
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            values = [call(reference_set.draw_points(seed)) for seed in range(peer_seed_count)]
        row[name] = compute_relative_error(values, reference_set.true_dimension)
    return row


def report_point_sets(title, reference_sets, seed_count, peers, peer_seed_count):
    headers = ["Set", "Truth", "Mean", "Error", "Interval holds", "Half-width", *peers]
    print(f"\n### {title}\n\n| {' | '.join(headers)} |\n{'|---' * len(headers)}|")
    rows = []
    for reference_set in reference_sets:
        rows.append(row := evaluate_set(reference_set, seed_count, peers, peer_seed_count))
        missed_label = ", MISSED" if row["error"] > (reference_set.tolerance or np.inf) else ""
        columns = [
            reference_set.name,
            f"{reference_set.true_dimension:.3f}",
            f"{row['mean']:.3f}",
            f"{row['error']:.1%}{missed_label}",
            f"{row['covered']} of {row['accepted']}",
            f"{np.median(row['half_widths']):.1%}",
            *(f"{row[name]:.1%}" for name in peers),
        ]
        print(format_row(*columns), flush=True)
    accepted_count = sum(row["accepted"] for row in rows)
    coverage = sum(row["covered"] for row in rows) / accepted_count
    error = np.mean([row["error"] for row in rows])
    errors = ", ".join(f"{name} {np.mean([row[name] for row in rows]):.1%}" for name in peers)
    print(
        f"\nMean error {error:.1%}{f' ({errors})' * bool(errors)}. "
        f"The interval holds the truth in {coverage:.0%} of answers, with a median "
        f"half-width of {np.median(np.concatenate([row['half_widths'] for row in rows])):.1%}; "
        f"{1 - accepted_count / (seed_count * len(rows)):.1%} of runs are refused."
    )


def report_series(seed_count):
    print("\n### Series\n\n| Series | Answered | Dimension | Exponent | Truth | Error | Holds |")
    print("|---|---|---|---|---|---|---|")
    for name, (system, true_value) in SIGNALS.items():
        samples = [pb.trajectory(system, POINT_COUNT, rng=seed)[:, 0] for seed in range(seed_count)]
        dimensions = select_accepted_estimates(map(pb.series_dimension, samples))
        exponents = select_accepted_estimates(pb.largest_exponent(x, dt=system.dt) for x in samples)
        columns = [
            f"{len(dimensions)} of {seed_count}",
            f"{np.mean(get_values(dimensions)):.2f}",
            f"{np.mean(get_values(exponents)):.3g}",
            f"{true_value:.3g}",
            f"{compute_relative_error(get_values(exponents), true_value):.1%}",
            f"{count_covering(exponents, true_value)} of {len(exponents)}",
        ]
        print(format_row(name, *columns), flush=True)
    for name, sampler in NOISES.items():
        samples = [sampler(np.random.default_rng(seed), POINT_COUNT) for seed in range(seed_count)]
        # Every second series goes through a monotonic transform.
        samples[1::2] = [np.exp(x / x.std()) for x in samples[1::2]]
        false_positive_count = sum(pb.series_dimension(x).value is not None for x in samples)
        print(f"| {name} | {false_positive_count} of {seed_count} | | | | | |", flush=True)


def report_trajectories(seed_count):
    """Each trajectory has its own initial state; together they have POINT_COUNT rows."""
    headers = "Series", "Pieces", "Answered", "Dimension", "Holds", "Exponent", "Holds"
    print(f"\n### Trajectories\n\n| {' | '.join(headers)} |\n{'|---' * len(headers)}|")
    for name, true_dimension, count in (
        ("Lorenz x", 2.05, 1),
        ("Lorenz x", 2.05, 10),
        ("Hénon x", 1.21, 50),
    ):
        system, true_exponent = SIGNALS[name]
        samples = [
            [pb.trajectory(system, POINT_COUNT // count, rng=rng)[:, 0] for _ in range(count)]
            for rng in map(np.random.default_rng, range(seed_count))
        ]
        dimensions = select_accepted_estimates(map(pb.series_dimension, samples))
        exponents = select_accepted_estimates(pb.largest_exponent(x, dt=system.dt) for x in samples)
        columns = [name, str(count), f"{len(dimensions)} of {seed_count}"]
        for estimates, true_value in ((dimensions, true_dimension), (exponents, true_exponent)):
            columns.append(f"{np.mean(get_values(estimates)):.3g}")
            columns.append(f"{count_covering(estimates, true_value)} of {len(estimates)}")
        print(format_row(*columns), flush=True)
    for name, sampler in NOISES.items():
        generators = map(np.random.default_rng, range(seed_count))
        samples = [[sampler(rng, POINT_COUNT // 10) for _ in range(10)] for rng in generators]
        false_positive_count = sum(pb.series_dimension(x).value is not None for x in samples)
        print(f"| {name} | 10 | {false_positive_count} of {seed_count} | | | | |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--peer-seeds", type=int, default=1)
    arguments = parser.parse_args()
    peers = {
        name: call
        for name, (call, module) in PEERS.items()
        if arguments.peer_seeds and find_spec(module)
    }
    report_point_sets(
        "Sets used in development", DEVELOPMENT, arguments.seeds, peers, arguments.peer_seeds
    )
    report_point_sets("Sets held out", HELD_OUT, arguments.seeds, peers, arguments.peer_seeds)
    report_series(arguments.seeds)
    report_trajectories(arguments.seeds)


if __name__ == "__main__":
    main()
