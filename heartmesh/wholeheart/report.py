"""report.html for the whole heart."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from scipy import ndimage

from heartmesh.core import anatomy
from heartmesh.core.anatomy import COLOURS, TITLES
from heartmesh.core.beat import ejection_rows
from heartmesh.core.heart import WholeHeart
from heartmesh.core.mesh import Complex
from heartmesh.core.volume import Array, Volume
from heartmesh.formats import charts, html
from heartmesh.geometry.render import camera, render, section
from heartmesh.geometry.surfaces import area_vectors
from heartmesh.wholeheart.summary import notices, volume_curves

_PIXELS = 320
_SOURCES = {"ct": "a CT scan", "mr": "an MR scan", "labels": "a label map"}
# For each plane: the axis that it cuts, and the directions that run down and right in its picture.
_PLANES = {
    "Axial": (2, (0, 1, 0), (1, 0, 0), "front up, patient's left on the right"),
    "Coronal": (1, (0, 0, -1), (1, 0, 0), "head up, patient's left on the right"),
    "Sagittal": (0, (0, 0, -1), (0, 1, 0), "head up, front on the left"),
}
_SCALE = {0.0: (68, 1, 84), 0.5: (33, 145, 140), 0.75: (94, 201, 98), 1.0: (253, 231, 37)}
_VIEWS = {"From the front": (0, 1, 0), "From the left": (-1, 0, 0), "From behind": (0, -1, 0)}


def write_report(folder: Path, result: WholeHeart, scan: Volume) -> None:
    """A case of a batch gets a thumbnail too."""
    slices = list(overlays(result, scan))
    (folder / "report.html").write_text(_page(result, slices), encoding="utf-8", errors="replace")
    if "batch_key" in result.report:
        html.write_thumbnail(folder, (slices[0], slices[4]))


def _page(result: WholeHeart, slices: list[html.Figure]) -> str:
    report = result.report
    rows = [
        (
            TITLES[value],
            f"{report['volumes_ml'][key]:.1f}",
            f"{100 * report['outside_scan'][key]:.1f}",
            f"{report['confidence'][key]:.2f}",
        )
        for key, value in anatomy.STRUCTURES.items()
    ]
    return html.page(
        f"Whole heart: {report['input']['name']}",
        [
            html.paragraph(f"Made from {_SOURCES[report['modality']]}. For research use only."),
            *map(html.notice, notices(report)),
            html.legend((TITLES[value], colour) for value, colour in COLOURS.items()),
            html.gallery(_views(result.heart, np.array([(0, 0, 0), *COLOURS.values()])[result.heart.sides.max(1)])),
            *(_beat(report) if "cycle" in report else ()),
            html.heading("Volumes"),
            html.table(("Structure", "Volume (ml)", "Outside the scan (%)", "Confidence"), rows),
            html.heading("Contours over the scan"),
            html.gallery(html.figure(*parts) for parts in slices),
            html.heading("Confidence"),
            html.legend((f"{value:g}", colour) for value, colour in _SCALE.items()),
            html.gallery(_views(result.heart, _confidence_colours(result))),
            html.heading("Mesh quality"),
            html.table(
                ("Measure", "Value"), ((k.replace("_", " ").capitalize(), v) for k, v in report["quality"].items())
            ),
        ],
    )


def _views(heart: Complex, colours: Array) -> Iterator[str]:
    normals = area_vectors(heart.points, heart.faces)
    for title, towards in _VIEWS.items():
        facing = np.where(heart.sides[:, 1] == 0, 1, -1 * (heart.sides[:, 0] == 0)) * (normals @ towards) < 0
        view = camera(heart.points, np.array(towards), _PIXELS)
        yield html.figure(render(heart.points, heart.faces[facing], colours[facing], view, _PIXELS), title)


def _confidence_colours(result: WholeHeart) -> Array:
    heart = result.mesh.moved(result.confidence).only(anatomy.STRUCTURES.values())
    values, stops = heart.points[heart.faces].mean(1), np.array(list(_SCALE.values()))
    return np.stack([np.interp(values, list(_SCALE), channel) for channel in stops.T], axis=1)


def _beat(report: dict[str, Any]) -> Iterator[str]:
    yield html.heading("Over the beat")
    yield html.paragraph(f"The other pictures and tables are of the first of {len(report['frames'])} phases.")
    yield html.gallery(
        [
            charts.line_chart(volume_curves(report), "Volume (ml) by phase"),
            html.table(("Measure", "Value"), ejection_rows(report)),
        ]
    )


def overlays(result: WholeHeart, scan: Volume) -> Iterator[html.Figure]:
    """Three slices in each plane: the grey picture, its caption and the contours."""
    low, high = result.heart.points.min(0), result.heart.points.max(0)
    centre, pixel_mm = (low + high) / 2, 1.2 * float((high - low).max()) / _PIXELS
    steps = (np.arange(_PIXELS) - _PIXELS / 2) * pixel_mm
    darkest, brightest = _window(result, scan)
    for title, (axis, down, right, hint) in _PLANES.items():
        basis = np.array([down, right])
        for share in (0.3, 0.5, 0.7):
            level = float(low[axis] + share * (high - low)[axis])
            points = centre + steps[:, None, None] * basis[0] + steps[None, :, None] * basis[1]
            points[..., axis] = level
            values = _values(scan, points, order=int(result.report["modality"] != "labels"))
            grey = np.nan_to_num((values - darkest) / (brightest - darkest)).clip(0, 1) * 255
            lines = [
                ((section(s.points, s.faces, axis, level) - centre) @ basis.T / pixel_mm + _PIXELS / 2, colour)
                for s, colour in zip(result.surfaces.values(), COLOURS.values(), strict=True)
            ]
            yield grey.astype(np.uint8), f"{title} at {level:.0f} mm: {hint}", lines


def _values(scan: Volume, points: Array, order: int) -> Array:
    index = np.moveaxis(scan.grid.index(points), -1, 0)
    return ndimage.map_coordinates(scan.array, index, np.float32, order, cval=np.nan)


def _window(result: WholeHeart, scan: Volume) -> tuple[float, float]:
    """Grey levels that show the left heart's blood against muscle and fat."""
    if result.report["modality"] == "labels":
        return -1, 9
    lining = result.surfaces["lv"].points
    blood = float(np.nanmedian(np.r_[_values(scan, (lining + lining.mean(0)) / 2, 0), np.nan]))
    if result.report["modality"] == "ct":
        offset = result.report.get("ct_offset", 0)
        return offset - 200, offset + max(300, 1.5 * (blood - offset))
    darkest = float(np.nanpercentile(scan.array[::4, ::4, ::4], 2))
    return darkest, darkest + 1.3 * (blood - darkest)
