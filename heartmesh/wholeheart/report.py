"""report.html for the whole heart."""

from collections.abc import Iterator

import numpy as np
from scipy import ndimage

from heartmesh.core import anatomy
from heartmesh.core.anatomy import COLOURS, TITLES
from heartmesh.core.heart import WholeHeart
from heartmesh.core.mesh import Complex
from heartmesh.core.volume import Array, Volume
from heartmesh.formats import html
from heartmesh.geometry.render import camera, render, section
from heartmesh.geometry.surfaces import area_vectors

_PIXELS = 320
_SOURCES = {"ct": "a CT scan", "mr": "an MR scan", "labels": "a label map"}
# For each plane: the axis that it cuts, and the directions that run down and right in its picture.
_PLANES = {
    "Axial": (2, (0, 1, 0), (1, 0, 0), "front up, patient's left on the right"),
    "Coronal": (1, (0, 0, -1), (1, 0, 0), "head up, patient's left on the right"),
    "Sagittal": (0, (0, 0, -1), (0, 1, 0), "head up, front on the left"),
}
_VIEWS = {"From the front": (0, 1, 0), "From the left": (-1, 0, 0), "From behind": (0, -1, 0)}


def report_page(result: WholeHeart, scan: Volume, name: str) -> str:
    report = result.report
    rows = [
        (TITLES[value], f"{report['volumes_ml'][key]:.1f}", f"{100 * report['outside_scan'][key]:.1f}")
        for key, value in anatomy.STRUCTURES.items()
    ]
    return html.page(
        f"Whole heart: {name}",
        [
            html.paragraph(f"Made from {_SOURCES[report['modality']]}. For research use only."),
            *map(html.notice, guessed_parts(result)),
            html.legend((TITLES[value], colour) for value, colour in COLOURS.items()),
            html.gallery(_views(result.heart)),
            html.heading("Volumes"),
            html.table(("Structure", "Volume (ml)", "Outside the scan (%)"), rows),
            html.heading("Contours over the scan"),
            html.gallery(html.figure(*parts) for parts in overlays(result, scan)),
            html.heading("Mesh quality"),
            html.table(
                ("Measure", "Value"), ((k.replace("_", " ").capitalize(), v) for k, v in report["quality"].items())
            ),
        ],
    )


def _views(heart: Complex) -> Iterator[str]:
    colours, normals = np.array([(0, 0, 0), *COLOURS.values()]), area_vectors(heart.points, heart.faces)
    for title, towards in _VIEWS.items():
        facing = np.where(heart.sides[:, 1] == 0, 1, -1 * (heart.sides[:, 0] == 0)) * (normals @ towards) < 0
        view = camera(heart.points, np.array(towards), _PIXELS)
        yield html.figure(
            render(heart.points, heart.faces[facing], colours[heart.sides[facing].max(1)], view, _PIXELS), title
        )


def guessed_parts(result: WholeHeart) -> Iterator[str]:
    """A sentence for each structure that the input did not show in full."""
    for key, value in anatomy.STRUCTURES.items():
        if key in result.report.get("not_in_input", ()):
            yield f"{TITLES[value]}: not in the input. Its shape follows its neighbours."
        elif (share := result.report["outside_scan"][key]) >= 0.05:
            yield f"{TITLES[value]}: {share:.0%} lies outside the scan. That part follows its neighbours."


def overlays(result: WholeHeart, scan: Volume) -> Iterator[tuple[Array, str, list[tuple[Array, html.Colour]]]]:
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
        return -200, max(300, 1.5 * blood)
    darkest = float(np.nanpercentile(scan.array[::4, ::4, ::4], 2))
    return darkest, darkest + 1.3 * (blood - darkest)
