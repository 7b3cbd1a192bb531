"""The paper's study simulator: random hearts, cut as a cine study is, with each slice misaligned."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from heartmesh.biventricle.parts import LV_VALVES, RV_VALVES, Parts
from heartmesh.biventricle.shape_model import ShapeModel
from heartmesh.biventricle.solver import Motion
from heartmesh.core.contours import Contours, Kind, Slice, Study
from heartmesh.core.volume import Array, transform
from heartmesh.geometry.render import section
from heartmesh.geometry.surfaces import unit

LEVELS = {"mild": (0.5, 1.5), "medium": (1.5, 2.5), "strong": (2.5, 3.5)}
"""The standard deviations of each slice's rotation in degrees, and of its shift in millimetres, for each axis."""
_CUTS = {
    Kind.LV_ENDO: ("lv_endocardium",),
    Kind.LV_EPI: ("lv_epicardium",),
    Kind.SEPTUM: ("rv_septum",),
    Kind.RV_FREE_WALL: ("rv_free_wall",),
    Kind.LV_OPENING: LV_VALVES,
    Kind.RV_ENDO: RV_VALVES,
}


@dataclass(frozen=True)
class Protocol:
    """The defaults are the paper's."""

    gap_mm: float = 10.0
    long_axes: tuple[str, ...] = ("4ch", "2ch")
    lost_share: float = 0.0
    open_base: bool = False
    noise_mm: float = 0.0

    @staticmethod
    def random(rng: np.random.Generator) -> "Protocol":
        views = tuple(view for view in ("4ch", "2ch", "3ch") if rng.random() < 0.6) if rng.random() < 0.7 else ()
        return Protocol(rng.uniform(6, 16), views, rng.uniform(0, 0.2), rng.random() < 0.5, rng.uniform(0, 0.8))


def beating(model: ShapeModel, coefficients: Array, systole: float) -> Array:
    """The heart at a share of full contraction: emptier, and shorter towards its apex."""
    parts, contracted = model.parts, coefficients.copy()
    contracted[np.flatnonzero(model.group_of == 1)[:3]] += systole * np.array([1.7, 1.9, 1.0])
    points = model.points(contracted)
    return points - systole * (0.13 * np.outer((points - parts.apex) @ parts.up, parts.up) + 0.06 * parts.radial)


def random_coefficients(model: ShapeModel, rng: np.random.Generator) -> Array:
    """Most hearts are near the healthy ones. Some are far out: dilated, thick-walled, or with a large RV."""
    spreads = (
        rng.uniform(0, 1.2)
        * rng.uniform(0.3, 1, len(model.groups))
        * [0.75 if n else 1 for n in range(len(model.groups))]
    )
    spreads[2] = 1  # the first family
    coefficients = rng.normal(0, spreads[model.group_of]).clip(-2.2, 2.2)
    coefficients[:3] = 0  # where the heart sits is no part of its shape
    return coefficients


def random_systole(rng: np.random.Generator) -> float:
    return float(rng.choice([0, rng.random(), rng.uniform(-0.7, 0)], p=[0.45, 0.43, 0.12]))


def plan(parts: Parts, points: Array, protocol: Protocol, rng: np.random.Generator) -> list[Slice]:
    """Planes as a radiographer sets them: across the LV's axis, and along it through the valves."""
    apex = points[np.argsort(parts.height + 9 * ~np.isin(np.arange(len(points)), parts.lv))[:12]].mean(0)
    valves = {name: points[parts.vertices(f"{name}_valve")].mean(0) for name in ("mitral", "tricuspid", "aortic")}
    up = Rotation.from_rotvec(rng.normal(0, 2, 3), degrees=True).apply(unit(valves["mitral"] - apex))
    heights = np.arange(-15 - rng.uniform(0, protocol.gap_mm), (valves["mitral"] - apex) @ up + 12, protocol.gap_mm)
    kept = [height for height in heights if rng.random() >= protocol.lost_share]
    four = unit(np.cross(up, valves["tricuspid"] - apex))
    normals = {"4ch": four, "2ch": np.cross(up, four), "3ch": unit(np.cross(up, valves["aortic"] - apex))}
    return [Slice(f"sax {n}", "sax", apex + height * up, up) for n, height in enumerate(kept)] + [
        Slice(view, view, (apex + valves["mitral"]) / 2, normals[view]) for view in protocol.long_axes
    ]


def misalign(slices: list[Slice], level: str, rng: np.random.Generator) -> Array:
    """For each slice, the matrix from where it claims to be to where it really cut the heart."""
    degrees, shift_mm = LEVELS[level]
    parameters = rng.normal(0, np.repeat([np.radians(degrees), shift_mm], 3), (len(slices), 6))
    return Motion(np.array([each.origin for each in slices]), parameters).matrices()


def cut(
    parts: Parts, points: Array, slices: list[Slice], motion: Array, protocol: Protocol, rng: np.random.Generator
) -> Contours:
    rows = []
    cuts = {kind: parts.faces(*names) for kind, names in list(_CUTS.items())[: 4 if protocol.open_base else None]}
    for number, (plane, matrix) in enumerate(zip(slices, motion, strict=True)):
        axes = np.linalg.svd(plane.normal[None])[2]  # the normal, then two directions in the plane
        local = (transform(np.linalg.inv(matrix), points) - plane.origin) @ axes.T
        for kind, faces in cuts.items():
            found = section(local, faces, 0, 0.0).mean(1)
            found[:, 1:] += protocol.noise_mm * (rng.normal(size=(len(found), 2)) + rng.normal(0, 0.5, 2))
            rows.append(np.c_[found @ axes + plane.origin, np.tile([kind, number], (len(found), 1))])
    table = np.vstack(rows)
    return Contours(table[:, :3], table[:, 3].astype(int), table[:, 4].astype(int), np.ones(len(table)))


def simulate(
    parts: Parts, points: Array, level: str, protocol: Protocol, rng: np.random.Generator
) -> tuple[Study, Array]:
    """A study of one frame, and its true corrections."""
    slices = plan(parts, points, protocol, rng)
    motion = misalign(slices, level, rng)
    return Study(slices, [cut(parts, points, slices, motion, protocol, rng)]), motion
