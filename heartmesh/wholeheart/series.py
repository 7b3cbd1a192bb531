"""What joins the phases of a gated series: smoothness in time, and the measures of the beat."""

from typing import Any

import numpy as np

from heartmesh.core.beat import beat_measures
from heartmesh.core.volume import Array
from heartmesh.geometry.surfaces import unit, vertex_area_vectors
from heartmesh.wholeheart.drafts import Draft
from heartmesh.wholeheart.summary import shows_rv

# The share of a wave that is halved, in cycles over the series. A beat's own waves are below the first.
_ACROSS_CYCLES, _ALONG_CYCLES = 6.0, 3.0


def smoothed(drafts: list[Draft]) -> Array:
    """Each vertex's path without its jitter. Motion along the wall, which no image shows, is smoothed the more."""
    points = np.stack([draft.points for draft in drafts])
    if len(drafts) < 5:
        return points
    normals = unit(vertex_area_vectors(points.mean(0), drafts[0].template.faces))
    fine, coarse = (np.tensordot(_smoother(len(drafts), each), points, 1) for each in (_ACROSS_CYCLES, _ALONG_CYCLES))
    return coarse + normals * ((fine - coarse) * normals).sum(-1, keepdims=True)


def _smoother(count: int, cycles: float) -> Array:
    """Whittaker's, on third differences. Its ends are free, since a series may cover only part of the beat."""
    differences = np.diff(np.eye(count), 3, axis=0)
    weight = (count / (2 * np.pi * cycles)) ** 6
    return np.linalg.inv(np.eye(count) + weight * differences.T @ differences)


def series_report(reports: list[dict[str, Any]]) -> dict[str, Any]:
    """The first phase's report, with every phase's and the beat's. An RV that is only guessed gets no measures."""
    volumes = {side: [report["volumes_ml"][side] for report in reports] for side in ("lv", "rv")}
    cycle = beat_measures(**volumes)
    if not all(map(shows_rv, (reports[cycle["ed_frame"]], reports[cycle["es_frame"]]))):
        cycle["rv"] = dict.fromkeys(cycle["rv"])
    return reports[0] | {"frames": reports, "cycle": cycle}
