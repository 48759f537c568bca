"""Decide which sightings are one burst, and which time and position that burst takes."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace

from grbray.sky.time import DAY
from grbray.triggers.catalogues import GRBWEB_GBM
from grbray.triggers.sighting import GBM, Position, Rejection, Sighting

COINCIDENCE = 300.0  # seconds between two instruments' triggers on one burst
PRECISE = 1.0  # seconds

_SLIP = 3600.0  # seconds: a lone time this far ahead of the rest has been mistyped
_MARGIN = 0.5  # degrees beyond 3σ, for errors that are rounded or optimistic
_GBM_MARGIN = 15.0  # a tenth of GBM's positions are off by about this much
_ASSUMED_SIGMA = 1.0  # degrees: any better error that was published beats an assumed one
_GBM_SOURCES = (GBM, GRBWEB_GBM)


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
            conflicts += _conflicts(group, bursts[-1])
    return bursts, conflicts


def _sort_key(sighting: Sighting) -> tuple:
    position = [sighting.position] if sighting.position else []
    return sighting.time.agile, sighting.name, position, sighting.sources, sighting.origin


def _links(ordered: list[Sighting]) -> Iterator[tuple[bool, float, int, int]]:
    """Pairs that may be one burst, behind the measures of how doubtful each is."""
    labels = [{*sighting.identifiers, sighting.gcn_name} - {""} for sighting in ordered]
    for i, first in enumerate(ordered):
        for j in range(i + 1, len(ordered)):
            second = ordered[j]
            delay = second.time.agile - first.time.agile
            if delay > DAY:
                break
            coincide = delay <= COINCIDENCE + first.time_uncertainty
            shared = labels[i] & labels[j]
            if not (coincide or shared):
                continue
            offset, tolerance = _offset(first.position, second.position)
            # Catalogues disagree on the letters in names, so a name alone is not enough.
            if first.identifiers & second.identifiers or coincide + bool(shared) + (offset <= tolerance) > 1:
                yield not shared, delay + offset, i, j


def _offset(first: Position | None, second: Position | None) -> tuple[float, float]:
    """Degrees between two positions, and the most that one burst could explain."""
    if not (first and second):
        return 180.0, 0.0
    dec1, dec2, turn = map(math.radians, (first.dec, second.dec, first.ra - second.ra))
    cosine = math.sin(dec1) * math.sin(dec2) + math.cos(dec1) * math.cos(dec2) * math.cos(turn)
    margin = _GBM_MARGIN if first.source in _GBM_SOURCES or second.source in _GBM_SOURCES else _MARGIN
    return math.degrees(math.acos(max(-1, min(cosine, 1)))), margin + 3 * math.hypot(
        first.sigma, second.sigma
    )


def _distinct(first: Sighting, second: Sighting) -> bool:
    if first.origin == second.origin:
        return True
    # Where BAT triggered twice, Swift's two catalogues may list one burst under different numbers.
    if first.gcn_name and first.gcn_name == second.gcn_name:
        return False
    return any(a.scheme == b.scheme and a != b for a in first.identifiers for b in second.identifiers)


def _combine(group: list[Sighting]) -> Sighting:
    if len(group) == 1:
        return group[0]
    timed = _best_timed(group)
    return replace(
        min(group, key=lambda sighting: sighting.name_rank),
        time=timed.time,
        time_uncertainty=timed.time_uncertainty,
        position=_best_position(group),
        sources=tuple(sorted({source for sighting in group for source in sighting.sources})),
    )


def _best_timed(group: list[Sighting]) -> Sighting:
    if not group[0].identifiers and group[1].time.agile - group[0].time.agile > _SLIP:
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
    offsets = [_offset(copy, original) for original in originals]
    return not offsets or any(offset <= tolerance for offset, tolerance in offsets)


def _conflicts(group: list[Sighting], burst: Sighting) -> Iterator[Rejection]:
    for one in group:
        offset, tolerance = _offset(one.position, burst.position)
        if one.position and offset > tolerance:
            yield Rejection(
                one.sources[0], one.name, f"position not used: {offset:.1f} deg from the one taken"
            )
        if (lead := burst.time.agile - one.time.agile) > _SLIP:
            yield Rejection(one.sources[0], one.name, f"time not used: {lead:.0f} s before the other sources")
