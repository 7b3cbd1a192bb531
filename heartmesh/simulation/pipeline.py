"""A result to a model for a solver, and the figures of its report."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from heartmesh.core.progress import Progress, silent
from heartmesh.core.volume import Array
from heartmesh.geometry.nearest import nearest_places
from heartmesh.geometry.tetrahedra import scaled_jacobians, volumes
from heartmesh.simulation.carrying import carried
from heartmesh.simulation.fibres import rule_based_fibres
from heartmesh.simulation.heart_walls import ADULT_MM
from heartmesh.simulation.improving import GOOD
from heartmesh.simulation.model import Model
from heartmesh.simulation.parts import PARTS
from heartmesh.simulation.resizing import check_remeshing, resized
from heartmesh.simulation.skins import skin_of
from heartmesh.simulation.solid import Solid
from heartmesh.simulation.sources import Source
from heartmesh.simulation.template_files import volume_template_for
from heartmesh.simulation.thickening import percent_reached
from heartmesh.wholeheart.summary import REACHED, thickness_notices
from heartmesh.wholeheart.thin_walls import for_size


def build_model(
    source: Source,
    part: str,
    *,
    edge_mm: float | None,
    helix_degrees: Sequence[float],
    sheet_degrees: Sequence[float],
    walls_mm: dict[int, float | None],
    beat_s: float,
    progress: Progress = silent,
) -> tuple[Model, dict[str, Any]]:
    """`walls_mm` has a thickness, or None for the default, for each pool that the whole heart gives a thin wall."""
    progress("Making the tetrahedra", 0.15)
    thickness_mm = {}
    if part == "whole-heart" and source.deformation is not None:
        thickness_mm = {pool: walls_mm[pool] or for_size(mm, source.deformation) for pool, mm in ADULT_MM.items()}
    solid = _tetrahedra(source, part, edge_mm, thickness_mm)
    fibres, facts = None, _measure(solid, part)
    if wall := PARTS[part].wall:
        progress("Laying the fibres", 0.6)
        fibres = rule_based_fibres(
            solid, wall, np.array(helix_degrees), np.array(sheet_degrees), is_mirrored=source.is_mirrored
        )
        handedness = "left" if source.is_mirrored else "right"
        facts["fibres"] = {
            "helix_degrees": [*helix_degrees],
            "sheet_degrees": [*sheet_degrees],
            "handedness": handedness,
        }
    if thickness_mm:
        named = {PARTS[part].regions[pool]: mm for pool, mm in thickness_mm.items()}
        facts["thin_walls"] = {"thickness_mm": named, REACHED: round(percent_reached(solid, thickness_mm), 1)}
    facts |= {"frames": len(source.frames), "notices": [*thickness_notices(facts), *_quality_notices(facts)]}
    return Model(PARTS[part], solid, fibres, _motion(solid, source, part), beat_s), facts


def _tetrahedra(source: Source, part: str, edge_mm: float | None, thickness_mm: dict[int, float]) -> Solid:
    if edge_mm is not None:
        check_remeshing(source.mesh, part, edge_mm)
        if not thickness_mm:  # the job has delivered the whole surface
            return resized(skin_of(part, source.mesh), part, edge_mm)
    solid = carried(volume_template_for(part, source.template), source, thickness_mm)
    return solid if edge_mm is None else resized(solid.skin, part, edge_mm)


def _motion(solid: Solid, source: Source, part: str) -> Array | None:
    """Each boundary node follows the place on the job's mesh where it lies in the first frame."""
    if len(source.frames) == 1:
        return None
    first, faces, used = (
        source.frames[0],
        source.template.outward(PARTS[part].regions)[1],
        np.unique(solid.boundary.faces),
    )
    places, motion = (
        nearest_places(first, faces, solid.nodes[used]),
        np.zeros((len(source.frames), *solid.nodes.shape), np.float32),
    )
    motion[:, used] = [places.on(points - first, faces) for points in source.frames]
    return motion


def _measure(solid: Solid, part: str) -> dict[str, Any]:
    quality = scaled_jacobians(solid.nodes, solid.tetrahedra)
    volumes_ml = np.bincount(solid.regions, volumes(solid.nodes, solid.tetrahedra)) / 1000
    regions = {name: value for value, name in PARTS[part].regions.items() if value in solid.regions}
    return {
        "tetrahedra": len(quality),
        "nodes": len(solid.nodes),
        "regions": regions,
        "faces": {name: key for key, name in solid.boundary.face_names.items()},
        "volumes_ml": {name: round(float(volumes_ml[value]), 2) for name, value in regions.items()},
        "quality": {
            "least_scaled_jacobian": round(float(quality.min()), 3),
            "median_scaled_jacobian": round(float(np.median(quality)), 3),
            "percent_over_0_2": 10_000 * int((quality > GOOD).sum()) // len(quality) / 100,
        },
    }


def _quality_notices(facts: dict[str, Any]) -> list[str]:
    notice = "Over 1% of the tetrahedra are poor. Remeshing with a short --edge-length gives better ones."
    return [notice] if facts["quality"]["percent_over_0_2"] < 99 else []
