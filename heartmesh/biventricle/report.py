"""report.html for the biventricle."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from heartmesh.biventricle.parts import Parts
from heartmesh.biventricle.summary import notices
from heartmesh.core.anatomy import LV, MYOCARDIUM, RV
from heartmesh.core.contours import LV_OUTLINE, LV_POOL, RV_POOL, Contours
from heartmesh.core.ventricles import SURFACE_COLOURS, TITLES, Biventricle, Frame
from heartmesh.core.volume import Array
from heartmesh.formats import charts, html
from heartmesh.geometry.render import camera, render, section
from heartmesh.geometry.surfaces import area_vectors, unit

_PIXELS = 340
_KINDS = {"lv_endo": LV_POOL, "lv_epi": LV_OUTLINE, "rv_endo": RV_POOL}
_SLICE_COLUMNS = {
    "slice": "Slice",
    "shift_mm": "Shift (mm)",
    "rotation_degrees": "Turn (degrees)",
    "residual_before_mm": "Distance before (mm)",
    "residual_mm": "After (mm)",
    "left_out_aligned_mm": "Left out (mm)",
}


def write_report(folder: Path, result: Biventricle, parts: Parts) -> None:
    """A case of a batch gets a thumbnail too."""
    first = result.report["reference_frame"]
    views = list(_views(result.frames[first], parts, result.study.frames[first], result.corrections))
    (folder / "report.html").write_text(_page(result, views), encoding="utf-8", errors="replace")
    if "batch_key" in result.report:
        html.write_thumbnail(folder, (views[3], views[5]))


def _page(result: Biventricle, views: list[html.Figure]) -> str:
    report, first = result.report, result.report["reference_frame"]
    measured = report["frames"][first]
    rows = [(TITLES[name], f"{value:.1f} ml") for name, value in measured["volumes_ml"].items()]
    rows += [("LV mass", f"{measured['lv_mass_g']:.1f} g"), ("Handedness", report["handedness"])]
    rows += [("RV wall from", report["rv_wall"]), ("Confidence", f"{report['confidence']:.2f}")]
    slices = [[_shown(row[key]) for key in _SLICE_COLUMNS] for row in report["slices"]]
    return html.page(
        f"Biventricle: {report['input']['name']}",
        [
            html.paragraph(f"Pictures and tables are of frame {first} of {len(result.frames)}. For research use only."),
            *map(html.notice, notices(report)),
            html.legend((TITLES[name], SURFACE_COLOURS[name]) for name in _KINDS),
            html.heading("Contours before and after correction"),
            html.gallery(html.figure(*view, width=2) for view in views),
            html.heading("Measurements"),
            html.gallery(
                [
                    html.table(("Measure", "Value"), rows),
                    charts.bulls_eye(measured["aha_thickness_mm"], "LV wall thickness (mm)"),
                ]
            ),
            *(_cycle(report) if "cycle" in report else ()),
            html.heading("Slices"),
            html.table(list(_SLICE_COLUMNS.values()), slices),
            html.gallery(_slice_pictures(result, first)),
            *map(html.paragraph, report["notes"]),
        ],
    )


def _shown(value: object) -> object:
    return f"{value:.2f}" if isinstance(value, float) else value or ""


def _cycle(report: dict[str, Any]) -> Iterator[str]:
    cycle = report["cycle"]
    curves = {
        TITLES[name]: ([frame["volumes_ml"][name] for frame in report["frames"]], SURFACE_COLOURS[name])
        for name in ("lv_endo", "rv_endo")
    }
    titles = ("EDV (ml)", "ESV (ml)", "Stroke volume (ml)", "Ejection fraction (%)")
    rows = [
        (title, f"{a:.1f}", f"{b:.1f}")
        for title, a, b in zip(titles, cycle["lv"].values(), cycle["rv"].values(), strict=True)
    ]
    rows += [
        (f"Global {name} strain (%)", f"{value:.1f}", "") for name, value in cycle["global_strain_percent"].items()
    ]
    yield html.heading("The beat")
    yield html.gallery([html.table(("Measure", "LV", "RV"), rows), charts.line_chart(curves, "Volume (ml) by frame")])


def _dots(contours: Contours, project: Array) -> list[tuple[Array, html.Colour]]:
    """Segments of no length, which show as dots."""
    return [
        (
            np.repeat((contours.of(*kinds).points @ project[:2, :3].T + project[:2, 3])[:, None], 2, 1),
            SURFACE_COLOURS[name],
        )
        for name, kinds in _KINDS.items()
    ]


def _views(frame: Frame, parts: Parts, contours: Contours, corrections: Array) -> Iterator[html.Figure]:
    points, faces = frame.mesh.points, frame.mesh.outward((MYOCARDIUM, LV, RV))[1]
    turn = np.linalg.lstsq(parts.mean - parts.mean.mean(0), points - points.mean(0), rcond=None)[0]
    up, anterior, septal = unit(np.array([parts.up, parts.anterior, parts.septal]) @ turn)
    directions = {
        "from the front": (-anterior, up),
        "from the LV's side": (septal, up),
        "from the apex": (up, anterior),
    }
    cameras = {
        title: camera(points, towards, _PIXELS, upward, fill=0.85) for title, (towards, upward) in directions.items()
    }
    normals, pictures = area_vectors(points, faces), {}
    for title, view in cameras.items():
        facing = faces[normals @ view[2, :3] < 0]
        pictures[title] = render(points, facing, np.full((len(facing), 3), 235), view, _PIXELS)
    thinned = contours.thinned(2.0)
    for when, shown in (("Before", thinned), ("After", thinned.moved(corrections))):
        for title, view in cameras.items():
            yield pictures[title], f"{when}, {title}", _dots(shown, view)


def _slice_pictures(result: Biventricle, first: int) -> Iterator[str]:
    """Each slice's contours, with the mesh cut where that slice really was."""
    contours, surfaces = result.study.frames[first].thinned(2.0), result.frames[first].surfaces
    points = result.frames[first].mesh.points
    for number in np.unique(contours.slices):
        plane, correction = result.study.slices[number], result.corrections[number]
        view = camera(points, correction[:3, :3] @ plane.normal, _PIXELS, fill=0.9)
        own = contours[contours.slices == number].moved(correction)
        level = float((own.points @ view[2, :3]).mean() + view[2, 3])
        cuts = [
            (section(s.points @ view[:3, :3].T + view[:3, 3], s.faces, 2, level)[..., :2], (185, 185, 185))
            for s in surfaces.values()
        ]
        yield html.figure(np.full((_PIXELS, _PIXELS), 250, np.uint8), plane.name, [*cuts, *_dots(own, view)], width=2.2)
