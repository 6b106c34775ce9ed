"""Partitioning of the input space by scikit-fuzzy's fuzzy c-means."""

from collections.abc import Hashable
from contextlib import suppress
from dataclasses import dataclass
from hashlib import sha256
from itertools import combinations
from threading import Lock

import numpy as np
from cachetools import LRUCache

from moe_studio.common.arrays import Array, select_spaced_indices
from moe_studio.common.formatting import format_count
from moe_studio.common.notes import Note
from moe_studio.common.tasks import Task, import_in_thread
from moe_studio.learning.clustering.centres import (
    compute_squared_distances,
    init_kmeans_plus_plus,
    init_random_centres,
)
from moe_studio.learning.principal_axes import compute_principal_axes

MAX_ITERATIONS = 300
#: Iteration stops when no membership changes by more than this.
MEMBERSHIP_TOLERANCE = 1e-3
#: With more rows than this, the centres are fitted to a random sample.
MAX_CMEANS_ROWS = 20_000
#: With many inputs, the sample shrinks to this many elements, but not below `MIN_SAMPLE_ROWS`.
MAX_CMEANS_ELEMENTS = 600_000
MIN_SAMPLE_ROWS = 5_000
MIN_FUZZINESS = 1.05
#: Two centres coincide if the relative L1 difference of their memberships is below this.
COINCIDENCE_THRESHOLD = 0.1


@dataclass(frozen=True, eq=False)
class FuzzyPartition:
    """The centres of fuzzy c-means, at every iteration."""

    #: Shape (iteration, region, input). Iteration 0 holds the initial centres.
    centre_history: Array
    fuzziness: float
    #: The c-means objective per row, and the partition coefficient, at each iteration.
    objective_history: Array
    coefficient_history: Array

    def compute_memberships(self, x: Array, iteration: int = -1) -> Array:
        """Return the memberships of the rows of `x` at `iteration`, with shape (region, row)."""
        return _predict_memberships(x, self.centre_history[iteration], self.fuzziness)[0]

    def assign_regions(self, x: Array, iteration: int = -1) -> Array:
        """Return the index of each row's nearest centre, which has its largest membership."""
        return np.asarray(
            compute_squared_distances(self.centre_history[iteration], x).argmin(axis=0)
        )


#: Recent partitions with their notes, up to 8 MB. `cachetools.cached` cannot wrap a generator.
PARTITION_CACHE = LRUCache[Hashable, tuple[FuzzyPartition, list[Note]]](
    8_000_000, getsizeof=lambda entry: entry[0].centre_history.nbytes + 2000
)
_CACHE_LOCK = Lock()


def estimate_fuzziness(x: Array) -> float:
    """Return a fuzziness for `x` that is well below the limit 1 / (1 − 2λ).

    Above that limit, the mean of the data is a stable solution for every centre. λ is the largest
    eigenvalue of the second-moment matrix of the centred, normalised rows.
    """
    centred_x = x - x.mean(axis=1, keepdims=True)
    row_norms = np.linalg.norm(centred_x, axis=0)
    eigenvalues, _ = compute_principal_axes(centred_x / np.where(row_norms > 0, row_norms, 1), 1)
    max_eigenvalue = float(eigenvalues[0])
    if max_eigenvalue >= 0.5:
        return 2.0
    return float(np.clip(1 + 0.4 * (1 / (1 - 2 * max_eigenvalue) - 1), MIN_FUZZINESS, 2.0))


def fit_partition(
    x: Array,
    region_count: int,
    fuzziness: float | None,
    rng: np.random.Generator,
    notes: list[Note],
    uses_random_init: bool = False,
) -> Task[FuzzyPartition]:
    """Cluster `x` (input, row) into at most `region_count` non-empty regions.

    A `fuzziness` of `None` is estimated. Diagnostics are appended to `notes`. Results are cached,
    so changing only the network settings does not repeat the clustering.
    """
    max_rows = min(MAX_CMEANS_ROWS, max(MIN_SAMPLE_ROWS, MAX_CMEANS_ELEMENTS // len(x)))
    is_sampled = x.shape[1] > max_rows
    if is_sampled:
        x = x[:, rng.choice(x.shape[1], max_rows, replace=False)]
    x = np.ascontiguousarray(x)
    data_key = sha256(x.data).digest(), x.shape, x.dtype, is_sampled
    cache_key = data_key, region_count, fuzziness, uses_random_init, str(rng.bit_generator.state)
    with _CACHE_LOCK:
        cache_entry = PARTITION_CACHE.get(cache_key)
    if cache_entry is None:
        fit_notes: list[Note] = []
        partition = yield from _fit_partition_uncached(
            x, region_count, fuzziness, rng, fit_notes, is_sampled, uses_random_init
        )
        with _CACHE_LOCK, suppress(ValueError):  # Raised if the entry exceeds the cache size.
            PARTITION_CACHE[cache_key] = partition, fit_notes
    else:
        partition, fit_notes = cache_entry
    notes += fit_notes
    return partition


def _fit_partition_uncached(
    x: Array,
    region_count: int,
    fuzziness: float | None,
    rng: np.random.Generator,
    notes: list[Note],
    is_sampled: bool,
    uses_random_init: bool,
) -> Task[FuzzyPartition]:
    yield from import_in_thread("skfuzzy")
    x = np.asfortranarray(x, np.float64)
    initial_centres = init_kmeans_plus_plus(x, region_count, rng)
    centre_count = len(initial_centres)
    if centre_count < region_count:
        notes.append(
            Note(
                f"{'A sample of the' if is_sampled else 'The'} training rows holds only "
                f"{format_count(centre_count, 'distinct row')}, too few for {region_count} "
                f"experts, so there {'is' if centre_count == 1 else 'are'} {centre_count}."
            )
        )
    if uses_random_init:
        initial_centres = init_random_centres(x, centre_count, rng)
    resolved_fuzziness = estimate_fuzziness(x) if fuzziness is None else fuzziness
    partition = yield from _run_cmeans(x, initial_centres, resolved_fuzziness)
    while _has_coincident_centres(partition.compute_memberships(x)):
        if fuzziness is not None or resolved_fuzziness <= MIN_FUZZINESS:
            advice = "Use fewer experts." if fuzziness is None else "Lower it, or set it to Auto."
            warning = (
                f"At fuzziness {resolved_fuzziness:.3g} some centres coincide, so their regions "
                f"mean little. {advice}"
            )
            notes.append(Note(warning, "warning"))
            break
        resolved_fuzziness = max(MIN_FUZZINESS, 1 + 0.7 * (resolved_fuzziness - 1))
        partition = yield from _run_cmeans(x, initial_centres, resolved_fuzziness)
    region_indices = _find_nonempty_regions(partition.centre_history[-1], x, notes)
    # Regions are sorted along the first principal axis, so that folds use consistent colours.
    first_axis = compute_principal_axes(x - x.mean(axis=1, keepdims=True), 1)[1][0]
    region_order = region_indices[
        np.argsort(partition.centre_history[-1, region_indices] @ first_axis, kind="stable")
    ]
    return FuzzyPartition(
        partition.centre_history[:, region_order],
        resolved_fuzziness,
        partition.objective_history,
        partition.coefficient_history,
    )


def build_fixed_partition(x: Array, centres: Array, fuzziness: float) -> FuzzyPartition:
    """Return the one-iteration partition of `x` that has the given `centres`."""
    memberships, distances, coefficient = _predict_memberships(x, centres, fuzziness)
    objective = (memberships**fuzziness * distances**2).sum() / x.shape[1]
    return FuzzyPartition(centres[None], fuzziness, np.array([objective]), np.array([coefficient]))


def build_manual_partition(
    x: Array, centres: Array, fuzziness: float | None, notes: list[Note]
) -> Task[FuzzyPartition]:
    """Return the partition for user-defined `centres`, without those that have no rows."""
    yield from import_in_thread("skfuzzy")
    sampled_x = x[:, select_spaced_indices(x.shape[1], MAX_CMEANS_ROWS)]
    resolved_fuzziness = estimate_fuzziness(sampled_x) if fuzziness is None else fuzziness
    region_indices = _find_nonempty_regions(centres, x, notes)
    return build_fixed_partition(sampled_x, centres[region_indices], resolved_fuzziness)


def _find_nonempty_regions(centres: Array, x: Array, notes: list[Note]) -> Array:
    """Return the indices of the `centres` that are nearest to some row. Note any others."""
    region_indices = np.unique(compute_squared_distances(centres, x).argmin(axis=0))
    empty_count = len(centres) - len(region_indices)
    if empty_count:
        notes.append(
            Note(f"{format_count(empty_count, 'region')} had no training rows and got no expert.")
        )
    return region_indices


def _run_cmeans(x: Array, initial_centres: Array, fuzziness: float) -> Task[FuzzyPartition]:
    from skfuzzy import cmeans

    memberships, distances, coefficient = _predict_memberships(x, initial_centres, fuzziness)
    history = [(initial_centres, (memberships**fuzziness * distances**2).sum(), coefficient)]
    for _ in range(MAX_ITERATIONS):
        # One iteration per call, chained through `init`, records the history and allows
        # cancellation.
        centres, memberships, previous_memberships, _, objective, _, coefficient = cmeans(
            x, len(initial_centres), fuzziness, error=0, maxiter=1, init=memberships
        )
        history.append((centres, objective[0], coefficient))
        if np.abs(memberships - previous_memberships).max() < MEMBERSHIP_TOLERANCE:
            break
        yield
    centre_history, objectives, coefficients = map(np.array, zip(*history, strict=True))
    return FuzzyPartition(centre_history, fuzziness, objectives / x.shape[1], coefficients)


def _predict_memberships(x: Array, centres: Array, fuzziness: float) -> tuple[Array, Array, float]:
    """Return the memberships, the distances and the partition coefficient for fixed `centres`."""
    from skfuzzy import cmeans_predict

    # Without `init`, scikit-fuzzy would draw from NumPy's global generator.
    initial_memberships = np.ones((len(centres), x.shape[1]))
    memberships, _, distances, _, _, coefficient = cmeans_predict(
        x, centres, fuzziness, 0, 1, init=initial_memberships
    )
    return memberships, distances, coefficient


def _has_coincident_centres(memberships: Array) -> bool:
    return any(
        np.abs(first_region - second_region).sum()
        < COINCIDENCE_THRESHOLD * (first_region + second_region).sum()
        for first_region, second_region in combinations(memberships, 2)
    )
