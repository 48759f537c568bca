"""Decide which sightings are one burst, and which time and position that burst takes."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from grbray.sky.directions import separations, unit_vectors
from grbray.sky.time import DAY
from grbray.triggers.catalogues import GRBWEB_GBM
from grbray.triggers.sighting import GBM, LVK, OTHER_MAP, WITH_SYSTEMATIC, Position, Rejection, Sighting

COINCIDENCE = 300.0  # seconds between two instruments' triggers on one burst
PRECISE = 1.0  # seconds

_SLIP = 3600.0  # seconds: a lone time this far ahead of the rest has been mistyped
_MARGIN = 0.5  # degrees beyond 3σ, for errors that are rounded or optimistic
_GBM_MARGIN = 15.0  # a tenth of GBM's positions are off by about this much
_ASSUMED_SIGMA = 1.0  # degrees: any better error that was published beats an assumed one
_GBM_SOURCES = (GBM, GBM + WITH_SYSTEMATIC, GRBWEB_GBM)


def merge(sightings: Iterable[Sighting]) -> tuple[list[Sighting], list[Rejection]]:
    """One sighting per burst, and the values overruled on the way. The input's order does not matter."""
    ordered = sorted(set(sightings), key=_sort_key)
    groups = [[index] for index in range(len(ordered))]
    # The surest links come first, so that a doubtful one cannot take their place.
    for *_, first, second in sorted(_links(ordered)):
        ours, theirs = groups[first], groups[second]
        if ours is not theirs and not any(_distinct(ordered[i], ordered[j]) for i in ours for j in theirs):
            ours += theirs
            for index in theirs:
                groups[index] = ours
    bursts = []
    conflicts: list[Rejection] = []
    for index, members in enumerate(groups):
        if members[0] == index:
            group = [ordered[member] for member in sorted(members)]
            bursts.append(_combine(group))
            conflicts += _conflicts(group, bursts[-1]) if len(group) > 1 else []
    return bursts, conflicts


def _sort_key(sighting: Sighting) -> tuple:
    position = [sighting.position] if sighting.position else []
    return sighting.time.agile, sighting.name, position, sighting.sources, sighting.origin


def _links(ordered: list[Sighting]) -> Iterator[tuple[bool, float, int, int]]:
    """Pairs that may be one burst, behind the measures of how doubtful each is."""
    times = np.array([sighting.time.agile for sighting in ordered])
    reaches = times + COINCIDENCE + [sighting.time_uncertainty for sighting in ordered]
    ends = np.searchsorted(times, reaches, side="right")
    origins = np.unique([sighting.origin for sighting in ordered], return_inverse=True)[1]
    places = _Places([sighting.position for sighting in ordered])
    named = _sharing([[sighting.gcn_name] * bool(sighting.gcn_name) for sighting in ordered], times, origins)
    numbered = _sharing([sighting.identifiers for sighting in ordered], times, origins)
    for i, end in enumerate(ends):
        close = i + 1 + np.flatnonzero(origins[i + 1 : end] != origins[i])
        labelled = named[i] | numbered[i]
        later = np.union1d(close, list(labelled)) if labelled else close
        if not len(later):
            continue
        offsets, tolerances = places.offsets(i, later)
        agree = offsets <= tolerances
        for k in range(len(later)) if labelled else np.flatnonzero(agree):
            j = int(later[k])
            # Catalogues disagree on the letters in names, so a name alone is not enough.
            if j in numbered[i] or sum((j < end, j in labelled, agree[k])) > 1:
                yield j not in labelled, times[j] - times[i] + offsets[k], i, j


def _sharing(labels: list[Iterable], times: np.ndarray, origins: np.ndarray) -> dict[int, set[int]]:
    """For each sighting, the later ones of other origins that share a label with it within a day."""
    bearers = defaultdict(list)
    for index, own in enumerate(labels):
        for label in own:
            bearers[label].append(index)
    sharing = defaultdict(set)
    for members in (np.array(indices) for indices in bearers.values() if len(indices) > 1):
        ends = np.searchsorted(times[members], times[members] + DAY, side="right")
        for k, (index, end) in enumerate(zip(members.tolist(), ends, strict=True)):
            later = members[k + 1 : end]
            sharing[index].update(later[origins[later] != origins[index]].tolist())
    return sharing


class _Places:
    def __init__(self, positions: list[Position | None]) -> None:
        rows = [
            (one.ra, one.dec, one.sigma, _GBM_MARGIN if one.source in _GBM_SOURCES else _MARGIN)
            if one
            else (math.nan,) * 4
            for one in positions
        ]
        ra, dec, self._sigmas, self._margins = np.reshape(rows, (-1, 4)).T
        self._vectors = unit_vectors(ra, dec)

    def offsets(self, one: int, others: np.ndarray | slice) -> tuple[np.ndarray, np.ndarray]:
        """Degrees between positions, and the most that one burst could explain. Without one, 180 and 0."""
        offsets = separations(self._vectors[others], self._vectors[one])
        margins = np.maximum(self._margins[others], self._margins[one])
        tolerances = margins + 3 * np.hypot(self._sigmas[others], self._sigmas[one])
        return np.fmin(offsets, 180), np.fmax(tolerances, 0)


def _offsets(first: Position | None, others: list[Position | None]) -> tuple[np.ndarray, np.ndarray]:
    return _Places([first, *others]).offsets(0, slice(1, None))


def _distinct(first: Sighting, second: Sighting) -> bool:
    if first.origin == second.origin or _stands_alone(first) != _stands_alone(second):
        return True
    # Where BAT triggered twice, Swift's two catalogues may list one burst under different numbers.
    if first.gcn_name and first.gcn_name == second.gcn_name:
        return False
    return any(a.scheme == b.scheme and a != b for a in first.identifiers for b in second.identifiers)


def _stands_alone(sighting: Sighting) -> bool:
    """A burst within a gravitational wave's region may be chance, and must not take that region's place."""
    return bool(sighting.position and sighting.position.source in (LVK, OTHER_MAP))


def _combine(group: list[Sighting]) -> Sighting:
    if len(group) == 1:
        return group[0]
    timed = _best_timed(group)
    return replace(
        min(group, key=lambda sighting: sighting.name_rank),
        time=timed.time,
        time_uncertainty=timed.time_uncertainty,
        timed_by_image=timed.timed_by_image,
        position=_best_position(group),
        sources=tuple(sorted({source for sighting in group for source in sighting.sources})),
    )


def _best_timed(group: list[Sighting]) -> Sighting:
    group = [sighting for sighting in group if not sighting.timed_by_image] or group
    if len(group) > 1 and not group[0].identifiers and group[1].time.agile - group[0].time.agile > _SLIP:
        group = group[1:]
    # GRBweb moves a GBM trigger back to the start of T90, by up to minutes.
    if any(sighting.timed_by_fermi for sighting in group):
        group = [sighting for sighting in group if not sighting.second_hand]
    # By the latest that each can be, so that 06.42 s is preferred to the same trigger cut to 06 s.
    return min(
        group,
        key=lambda sighting: (
            max(sighting.time_uncertainty, PRECISE),
            sighting.time.agile + sighting.time_uncertainty,
        ),
    )


def _best_position(group: list[Sighting]) -> Position | None:
    positions = [one.position for one in group if one.position and not one.second_hand]
    copies = [one.position for one in group if one.position and one.second_hand]
    positions += [copy for copy in copies if _may_stand(copy, positions)]
    # GBM's map says all that its circle does, and more.
    if any(position.skymap and position.source in _GBM_SOURCES for position in positions):
        positions = [
            position for position in positions if position.skymap or position.source not in _GBM_SOURCES
        ]
    return min(
        positions,
        key=lambda position: (max(position.sigma, _ASSUMED_SIGMA * position.error_assumed), position.sigma),
        default=None,
    )


def _may_stand(copy: Position, originals: list[Position]) -> bool:
    """Whether GRBweb's position competes with those from other sources."""
    # GBM's own error is preferred to the widened copy, so that cuts see what GBM published.
    if copy.source in _GBM_SOURCES and any(original.source == GBM for original in originals):
        return False
    return not originals or bool(np.less_equal(*_offsets(copy, [*originals])).any())


def _conflicts(group: list[Sighting], burst: Sighting) -> Iterator[Rejection]:
    offsets, tolerances = _offsets(burst.position, [one.position for one in group])
    for one, offset, tolerance in zip(group, offsets, tolerances, strict=True):
        if one.position and offset > tolerance:
            yield Rejection(
                one.sources[0], one.name, f"position not used: {offset:.1f} deg from the one taken"
            )
        if (lead := burst.time.agile - one.time.agile) > _SLIP:
            yield Rejection(one.sources[0], one.name, f"time not used: {lead:.0f} s before the other sources")
