"""Sorting DICOM slices into stacks: parallel slices of one size and kind, each with the same phases."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from heartmesh.core.errors import Refusal
from heartmesh.core.volume import Array, affine_matrix
from heartmesh.formats.dicom_slices import Slice

_SAME_PLACE_MM = 0.02
_AGAIN = "Export the whole series again."


@dataclass(frozen=True)
class Stack:
    slices: list[Slice]

    @cached_property
    def levels(self) -> list[list[Slice]]:
        """The slices at each position, in order along their normal. Without positions, each stands alone."""
        if not (self.slices[0].axes and all(each.position for each in self.slices)):
            return [[each] for each in self.slices]
        heights = np.array([each.position for each in self.slices]) @ np.cross(*np.reshape(self.slices[0].axes, (2, 3)))
        order = np.argsort(heights, kind="stable")
        runs = np.split(order, np.flatnonzero(np.diff(heights[order]) > _SAME_PLACE_MM) + 1)
        return [[self.slices[number] for number in run] for run in runs]

    @cached_property
    def clock(self) -> int | None:
        """Which of the slices' `times` tells apart the images at every position."""
        for number in range(len(self.slices[0].times)):
            if all(len({each.times[number] for each in level} - {None}) == len(level) for level in self.levels):
                return number
        return None

    @property
    def phase_count(self) -> int:
        return max(map(len, self.levels))

    def phases(self) -> list[list[Slice]]:
        """Each phase's slices in order."""
        if self.phase_count == 1:
            return [[level[0] for level in self.levels]]
        if (clock := self.clock) is None:
            first, second, *_ = max(self.levels, key=len)
            raise Refusal(
                f"{first.name} and {second.name} lie at one position, and no trigger time or phase tells them apart.",
                "Put each phase in a folder of its own. For a gated series, give those folders with --frames.",
            )
        usual = Counter(map(len, self.levels)).most_common(1)[0][0]
        if odd := next((level for level in self.levels if len(level) != usual), None):
            raise Refusal(
                f"A slice is missing: the position of {odd[0].name} has {len(odd)} phases, and the others {usual}.",
                _AGAIN,
            )
        timed = [sorted(level, key=lambda each: each.times[clock] or 0) for level in self.levels]
        return [list(phase) for phase in zip(*timed, strict=True)]


def stacks_of(slices: list[Slice]) -> Iterator[Stack]:
    """A second copy of a file counts for nothing."""
    unique = {(s.series, s.instance, s.frame, s.position, s.times, s.kind, s.acquisition): s for s in reversed(slices)}
    for alike in _by(list(unique.values())[::-1], lambda s: (s.series, s.shape, s.kind, bool(s.position), len(s.axes))):
        while alike:
            planes = np.array([(*each.axes, *(each.spacing_mm or (0, 0))) for each in alike])
            is_parallel = np.abs(planes - planes[0]).max(1) < 2e-3
            yield from _acquisitions(Stack([each for each, yes in zip(alike, is_parallel, strict=True) if yes]))
            alike = [each for each, yes in zip(alike, is_parallel, strict=True) if not yes]


def _by(slices: list[Slice], key: Callable[[Slice], Hashable]) -> list[list[Slice]]:
    groups = defaultdict(list)
    for each in slices:
        groups[key(each)].append(each)
    return list(groups.values())


def _acquisitions(stack: Stack) -> list[Stack]:
    """Images at one position that are not phases may be two scans in one series, as before and after contrast."""
    keys: list[Callable[[Slice], Hashable]] = [lambda s: s.acquisition, lambda s: s.file.parent, lambda s: s.file]
    for key in keys if stack.phase_count > 1 and stack.clock is None else ():
        parts = [*map(Stack, _by(stack.slices, key))]
        if all(part.phase_count == 1 and 2 * len(part.levels) > len(stack.levels) for part in parts):
            return parts
    return [stack]


def affine_of(slices: list[Slice]) -> Array:
    """A `Volume`'s, for one phase. It is sheared if the gantry was tilted. Uneven slices would distort the heart."""
    first = slices[0]
    if not (first.position and first.axes and first.spacing_mm and min(first.spacing_mm) > 0):
        raise Refusal(f"{first.name} does not say where it lies.", "Export the series with its positions and spacing.")
    if len(slices) < 2:
        raise Refusal(f"{first.name} is a 2D image, alone in its series.", "Give a 3D volume that covers the heart.")
    across, down = cosines = np.reshape(first.axes, (2, 3))
    if not np.allclose(cosines @ cosines.T, np.eye(2), atol=0.01):
        raise Refusal(f"The direction cosines of {first.name} are wrong.", _AGAIN)
    positions = np.array([each.position for each in slices])
    gaps = np.linalg.norm(np.diff(positions, axis=0), axis=1)
    usual = float(np.percentile(gaps, 50, method="lower"))
    step = (positions[-1] - positions[0]) / len(gaps)
    astray = np.linalg.norm(positions - positions[0] - np.arange(len(slices))[:, None] * step, axis=1)
    is_gap = np.abs(gaps - usual).max() > 0.3 * usual
    if is_gap or astray.max() > max(0.25 * usual, 0.2):
        worst = int(np.abs(gaps - usual).argmax() if is_gap else astray[:-1].argmax())
        raise Refusal(
            f"A slice is missing, or the spacing changes, between {slices[worst].name} and {slices[worst + 1].name}: "
            f"they are {gaps[worst]:.2f} mm apart, and most others {usual:.2f} mm.",
            _AGAIN,
        )
    return affine_matrix(np.c_[step, down * first.spacing_mm[0], across * first.spacing_mm[1]], positions[0])
