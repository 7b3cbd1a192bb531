"""Fitting a study: one frame with its slices' motion, or a whole cycle with one motion for all frames."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from heartmesh.biventricle.constraints import muscle_volume
from heartmesh.biventricle.solver import Motion, Shape, Solver
from heartmesh.core.volume import Array

_ROUGH_CELL_MM, _ROUGH_NOISE_MM, _FINE_NOISE_MM = 9, (2.0, 1.1, 0.6), (0.4, 0, 0, 0)
_KEY_FRAMES = 4
_SMOOTH_FROM = 8  # fewer frames are separate phases, such as ED and ES, and no film
_NEIGHBOUR_FRAMES = 7  # with this many frames, one may differ from its neighbours' mean as much as from the first


def fit_first(solver: Solver, shape: Shape, motion: Motion) -> None:
    rough = replace(shape, contours=shape.contours.thinned(_ROUGH_CELL_MM), keeps_gaps=False)
    for noise_mm in _ROUGH_NOISE_MM:
        solver.step([rough], motion, noise_mm, moves=True, learns=False)
    shape.coefficients = rough.coefficients
    for noise_mm in _FINE_NOISE_MM:
        solver.step([shape], motion, noise_mm, moves=True, learns=True)


def fit_cycle(
    solver: Solver, shapes: list[Shape], first: int, motion: Motion, advance: Callable[[float], None]
) -> Array:
    """Follow the heart from the fitted frame `first`. Returns each frame's muscle volume before it is held constant."""
    model, count, reference = solver.model, len(shapes), shapes[first]
    beat = np.array([group.beat for group in model.groups])
    tie = reference.coefficients, beat[model.group_of] ** -2.0
    for done, number in enumerate((*range(first + 1, count), *reversed(range(first)))):
        shape = shapes[number]
        shape.spreads, shape.ties = np.full(len(beat), np.inf), [tie]
        if count >= 2 * _SMOOTH_FROM:  # the frame just fitted is a better start than the network's cloud
            shape.coefficients = shapes[number - 1 if number > first else number + 1].coefficients
        for noise_mm in (2.0, 0) if count >= 2 * _SMOOTH_FROM else (3, 2, 1.5, 1, 0):
            solver.step([shape], motion, noise_mm, moves=False, learns=False)
        advance(0.4 * done / count)
    keys = (
        [shapes[(first + n * count // _KEY_FRAMES) % count] for n in range(_KEY_FRAMES)]
        if count > _KEY_FRAMES
        else shapes
    )
    for _ in range(3):
        solver.step(keys, motion, 0, moves=True, learns=False)
    free = np.array([muscle_volume(model.parts, model.points(shape.coefficients))[0] for shape in shapes])
    for sweep in range(2):
        for number, shape in enumerate(shapes):
            shape.ties = [] if number == first else [tie]
            if (
                count >= _SMOOTH_FROM and 0 < number < count - 1
            ):  # a film need not be a whole beat, so its ends are free
                between = (shapes[number - 1].coefficients + shapes[number + 1].coefficients) / 2
                shape.ties.append((between, tie[1] * (count / _NEIGHBOUR_FRAMES) ** 2))
            shape.muscle_mm3 = float(np.median(free))  # muscle keeps its volume through the beat
            solver.step([shape], motion, 0, moves=False, learns=False)
            advance(0.5 + 0.25 * (sweep + number / count))
    return free


def stiffened(solver: Solver, shape: Shape, motion: Motion, noise_mm: float) -> Shape:
    """The frame fitted again with less trust in its contours, for when its mesh cannot be made sound."""
    shape = replace(shape, spreads=shape.spreads.clip(max=1), ties=[])
    for _ in range(4):
        solver.step([shape], motion, noise_mm, moves=False, learns=False)
    return shape
