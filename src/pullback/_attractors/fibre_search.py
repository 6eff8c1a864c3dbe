"""Approximate a fibre by evolving ensembles over increasing pullback times."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from .._core.errors import DivergenceError
from .._core.formatting import format_count
from .._core.progress import report_stage
from .._core.validation import Floats, Ints, Seed, as_box, as_count, as_positive, as_seeded_rng
from .._dynamics import noise_floor
from .._dynamics.echo_state import MIN_LOG_GROWTH, TOLERANCE
from .._dynamics.lyapunov import MIN_STEPS, compute_kaplan_yorke_dimension, compute_spectrum
from .._dynamics.noise_floor import RESOLUTION
from .._geometry.estimate import Estimate
from .._geometry.set_distances import compute_diameter, compute_hausdorff_distance
from .._parallel.threads import run_concurrently, use_serial_blas
from .._series_analysis.point_dimension import dimension
from .._systems.arguments import as_input_or_steps
from .._systems.base import System
from .._systems.simulation import ensemble
from .._systems.simulation.traits import get_traits
from .fibre import Fibre

DEFAULT_POINTS, MIN_DEFAULT_POINTS = 10_000, 300
MAX_VALUES = 2**27  # in one ensemble
MIN_BOUNDED_POINTS = 8  # trajectories that must not diverge
PROBE_COUNT = 32  # trajectories over the whole input history
SAMPLING_MARGIN = 2.0  # times the distance between independent ensembles, which is itself random
MAX_RELATIVE_DISTANCE = 0.9  # between successive converged ensembles, relative to the diameter
MIXING_CONTRACTION = 1e-4  # the factor after which a stable direction has no visible extent
MIXING_EXPANSION = 100.0  # the factor after which an ensemble covers a chaotic attractor
EXPONENT_COUNT, EXPONENT_STEPS = 24, 3000
SNAPSHOT_POINTS = 1500
MAX_DIMENSION_PER_DECADE = 1.5  # of points; higher dimensions of nonuniform sets are underestimated


@dataclass(frozen=True, eq=False)
class _Image:
    """The image of an ensemble after the last `steps` inputs. `points` is `distinct[labels]`."""

    steps: int
    points: Floats
    distinct: Floats
    labels: Ints
    initial_state: Floats  # of the first trajectory that did not diverge
    diverged_count: int


def pullback_fibre(
    system: System,
    past: ArrayLike,
    *,
    points: int | None = None,
    region: ArrayLike | None = None,
    tolerance: float | None = None,
    rng: Seed = None,
) -> Fibre:
    """Approximate the fibre of the pullback attractor: the possible states after an input history.

    For the cocycle Phi, the shift theta and a box B of initial states::

        A_u = lim Phi(n, theta^-n u, B)    as the pullback time n grows

    n doubles until the Hausdorff distance between successive ensembles falls to `tolerance`, or to
    the distance between independent ensembles. Diverging trajectories are counted and excluded.
    An ensemble finds the attracting part of the fibre; unstable entire solutions also belong to
    it. Under the echo state property the fibre is one point.

    Parameters
    ----------
    system : System
    past : array_like of shape (time, inputs), Sequences or int
        The input history, in time order. For a system with no input, a number of steps.
    points : int, optional
        The size of each ensemble: by default 10,000, or fewer for a costly system.
    region : array_like, optional
        The (low, high) corners of B. By default, the system's.
    tolerance : float, optional
        By default, 1e-8 of the region's width. It is raised to the accumulated rounding error of
        a step that computes in reduced precision.
    rng : int or numpy.random.Generator, optional
        The seed of the initial states; None means 0.

    Returns
    -------
    Fibre

    Raises
    ------
    DivergenceError
        If fewer than 8 trajectories stay bounded.

    References
    ----------
    "On the dimension of pullback attractors in recurrent neural networks", Definition 2.6 and
    eq. 12.

    Examples
    --------
    >>> bistable = pb.ESN([[2.0]], [[1.0]])
    >>> fibre = pb.pullback_fibre(bistable, np.zeros(300), points=50)
    >>> fibre.size, round(fibre.diameter, 3)
    (2, 1.915)
    """
    u, generator = as_input_or_steps(system, past, "past"), as_seeded_rng(rng)
    box = None if region is None else as_box(region, system.states, "region")
    if points is None:
        points = ensemble.choose_ensemble_size(system, DEFAULT_POINTS, MIN_DEFAULT_POINTS)
    count = as_count(points, "points", minimum=2 * MIN_BOUNDED_POINTS)
    as_count(count * system.states, "points x states", maximum=MAX_VALUES)
    width = ensemble.compute_min_width(system, box)
    tolerance = TOLERANCE * width if tolerance is None else as_positive(tolerance, "tolerance")
    with report_stage("Computing the pullback fibre"), use_serial_blas():
        return _FibreSearch(system, u, box, tolerance, generator).find_fibre(count)


def _measure_distances(image: _Image, previous: _Image | None) -> list[float]:
    """Return the diameter, the distance to `previous`, and the distance between two halves."""
    points = image.distinct
    halves = (points[np.unique(image.labels[k::2])] for k in (0, 1))
    return run_concurrently(
        lambda: compute_diameter(points),
        lambda: compute_hausdorff_distance(points, previous.distinct) if previous else np.nan,
        lambda: compute_hausdorff_distance(*halves),
    )


def _estimate_dimension(points: Floats, rng: Generator) -> Estimate:
    estimate = dimension(points, theiler=0, rng=rng)
    if (estimate.value or 0) <= MAX_DIMENSION_PER_DECADE * math.log10(len(points)):
        return estimate
    reason = f"the slope, {estimate.value:.1f}, is too high for {len(points):,} points to confirm"
    return estimate.refused("too_few_points", reason)


class _FibreSearch:
    def __init__(
        self, system: System, u: Floats, box: Floats | None, tolerance: float, rng: Generator
    ) -> None:
        self.system, self.u, self.box, self.rng = system, u, box, rng
        probes = ensemble.draw_initial_states(system, u, box, PROBE_COUNT, np.random.default_rng(0))
        self.noise_floor = noise_floor.estimate_noise_floor(system, u, probes)
        self.tolerance = max(tolerance, float(np.linalg.norm(self.noise_floor)))
        self._merge_tolerance = np.maximum(tolerance / 1e4, self.noise_floor / RESOLUTION)
        self._kaplan_yorke: float | None = None

    def find_fibre(self, count: int) -> Fibre:
        history, snapshots, previous, length = [], [], None, len(self.u)
        for steps in sorted({math.ceil(length / 2**k) for k in range(length.bit_length() + 1)}):
            image = self._compute_image(count, steps)
            duration, diverged = format_count(steps, "step"), image.diverged_count
            if len(image.points) < MIN_BOUNDED_POINTS:
                raise DivergenceError(
                    f"{diverged:,} of {count:,} trajectories diverged within {duration}; choose a "
                    "region inside an attractor's basin"
                )
            diameter, distance, floor = _measure_distances(image, previous)
            history.append((steps, diameter, distance, floor))
            snapshots.append(image.points[:SNAPSHOT_POINTS].copy())
            failure = self._check_convergence(image, previous, diameter, distance, floor)
            if not failure and (steps == length or self._is_consistent_with_probes(image)):
                break
            previous = image
        failure = failure and f"{failure}; it needs a longer input history"
        size = None if failure else self._count_finite_points(image)
        if size and self._has_positive_exponent(image):
            size, failure = None, "trajectories merged only by rounding: an exponent is positive"
        if size and not self._is_resolved(image, size):
            size, failure = None, noise_floor.describe_coarse_floor(self.noise_floor)
        if failure:
            reason = failure
            estimate = Estimate("skipped", "the ensemble has not converged to the fibre")
        elif size:
            size_text = format_count(size, "point")
            reason = f"the ensemble converges to {size_text} at a pullback time of {duration}"
            estimate = Estimate("ok", f"the fibre is {size_text}", 0.0, (0.0, 0.0))
        else:
            reason = f"the ensemble converges at a pullback time of {duration}"
            estimate = _estimate_dimension(image.points, self.rng)
        reason += f" ({diverged:,} of {count:,} trajectories diverged)" if diverged else ""
        ages, diameters, distances, floors = np.array(history).T
        return Fibre(
            converged=not failure,
            reason=reason,
            diameter=diameter,
            size=size,
            dimension=estimate,
            kaplan_yorke=None if failure or size else self._kaplan_yorke,
            escaped=diverged,
            tolerance=self.tolerance,
            ages=ages.astype(np.int64),
            diameters=diameters,
            distances=distances,
            floors=floors,
            points=image.points,
            snapshots=tuple(snapshots),
        )

    def _compute_image(self, count: int, steps: int) -> _Image:
        x = ensemble.draw_initial_states(self.system, self.u, self.box, count, self.rng)
        u = self.u[len(self.u) - steps :]
        final = ensemble.evolve_ensemble(self.system, x, u, self._merge_tolerance)
        labels, x0 = final.labels[final.labels >= 0], x[np.argmax(final.labels >= 0)]
        return _Image(steps, final.states[labels], final.states, labels, x0, final.diverged_count)

    def _check_convergence(
        self, image: _Image, previous: _Image | None, diameter: float, distance: float, floor: float
    ) -> str | None:
        """Return why `image` has not converged to the fibre, or None if it has."""
        rounding = 64 * float(np.linalg.norm(np.spacing(np.abs(image.distinct).max(axis=0))))
        tolerance, duration = max(self.tolerance, rounding), format_count(image.steps, "step")
        if distance <= tolerance or (diameter <= tolerance and image.steps == len(self.u)):
            return None
        # One diverging trajectory makes `floor` as large as `distance`, hence the second limit.
        max_distance = min(SAMPLING_MARGIN * floor, MAX_RELATIVE_DISTANCE * diameter)
        if not previous or distance > max_distance:
            return f"the ensemble still changes at a pullback time of {duration}"
        # A slowly contracting ensemble is also close to the previous one.
        if previous.steps < self._mixing_time:
            return f"the ensemble has not mixed at a pullback time of {duration}"
        return None

    @cached_property
    def _mixing_time(self) -> float:
        """The steps for an ensemble to expand along the attractor and contract transversally.

        It is infinite if every exponent is negative, because the fibre is then finite.
        """
        u, k = self.u[-EXPONENT_STEPS:], min(self.system.states, EXPONENT_COUNT)
        image = self._compute_image(PROBE_COUNT, len(u)) if len(u) >= MIN_STEPS else None
        if not image or not len(image.points):
            return math.inf
        spectrum = compute_spectrum(self.system, u, image.initial_state, k, self.rng)
        self._kaplan_yorke, exponents = spectrum.kaplan_yorke, spectrum.exponents
        upper_bounds = spectrum.intervals[:, 1] + 10 * get_traits(self.system).jacobian_error
        if not (index := int(compute_kaplan_yorke_dimension(upper_bounds) or 0)):
            return math.inf
        contraction_time = math.log(MIXING_CONTRACTION) / exponents[index] if index < k else 0
        chaotic = spectrum.intervals[0, 0] * spectrum.steps > 1
        expansion_time = math.log(MIXING_EXPANSION) / exponents[0] if chaotic else 0
        return max(contraction_time, expansion_time, MIN_STEPS)

    @cached_property
    def _probes(self) -> Floats:
        return self._compute_image(PROBE_COUNT, len(self.u)).points

    def _is_consistent_with_probes(self, image: _Image) -> bool:
        """Return whether trajectories over the whole history resemble a sample of `image`.

        An earlier input can merge trajectories that the recent inputs keep apart.
        """
        if not len(probes := self._probes):
            return False
        threshold = 2 * self.tolerance
        for _ in range(0 if self._count_finite_points(image) else 3):
            sample = self.rng.choice(image.points, len(probes))
            distance = compute_hausdorff_distance(sample, image.distinct)
            threshold = max(threshold, SAMPLING_MARGIN * distance)
        return compute_hausdorff_distance(probes, image.distinct) <= threshold

    def _has_positive_exponent(self, image: _Image) -> bool:
        """Detect expanding maps, such as doubling mod 1, whose orbits merge only by rounding."""
        u = self.u[len(self.u) - image.steps :][:EXPONENT_STEPS]
        if self.system.contracts or len(u) < MIN_STEPS:
            return False
        spectrum = compute_spectrum(self.system, u, image.initial_state, 1, self.rng)
        return bool(spectrum.intervals[0, 0] * spectrum.steps > MIN_LOG_GROWTH)

    def _is_resolved(self, image: _Image, size: int) -> bool:
        """Return whether the `size` points are distinct, and not a continuum cut by rounding."""
        if not self.noise_floor.any():
            return True
        box = self.system.region if self.box is None else self.box
        tolerances = 2 * self.noise_floor + self._merge_tolerance, RESOLUTION * self.tolerance
        counts = (ensemble.count_resolved_states(image.distinct, limit) for limit in tolerances)
        too_coarse = noise_floor.is_too_coarse(self.noise_floor, box)
        return not too_coarse and all(count == size for count in counts)

    def _count_finite_points(self, image: _Image) -> int | None:
        """Return the number of distinct points, or None if it exceeds half the ensemble's size."""
        if self.noise_floor.any():
            size = ensemble.count_resolved_states(image.distinct, 2 * self.tolerance)
        else:
            size = len(ensemble.group_states(image.distinct, 2 * self.tolerance)[0])
        return size if 2 * size <= len(image.points) else None
