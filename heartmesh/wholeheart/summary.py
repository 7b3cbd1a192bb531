"""A whole-heart report in a few lines, for the command line and the panel."""

from collections.abc import Iterator
from typing import Any

from heartmesh.core.anatomy import CHAMBERS, COLOURS, STRUCTURES, TITLES
from heartmesh.core.beat import ejection_rows

REACHED = "percent_of_area_within_15_percent"


def summary_rows(report: dict[str, Any]) -> Iterator[tuple[str, str]]:
    for key, value in STRUCTURES.items():
        yield TITLES[value], f"{report['volumes_ml'][key]:.1f} ml"
    yield "Thick-wall LV", f"{report['volumes_ml']['lv_wall']:.1f} ml"
    yield from ejection_rows(report)


def measurements(report: dict[str, Any]) -> dict[str, Any]:
    """A row of a batch's table. A series has its first phase's volumes, and its least confident phase's confidence."""
    confidence = min(frame["confidence"]["whole_heart"] for frame in report.get("frames", [report]))
    volumes = {f"{name}_ml": value for name, value in report["volumes_ml"].items()}
    return {"confidence": confidence} | volumes | {"modality": report["modality"]}


def volume_curves(report: dict[str, Any]) -> dict[str, tuple[list[float], tuple[int, int, int]]]:
    """Each chamber's volumes over a series, and its colour."""
    return {
        TITLES[value]: ([frame["volumes_ml"][key] for frame in report["frames"]], COLOURS[value])
        for key, value in STRUCTURES.items()
        if value in CHAMBERS
    }


def notices(report: dict[str, Any]) -> Iterator[str]:
    """A sentence for each structure that the input did not show in full, and for thin walls that fall short."""
    for key, value in STRUCTURES.items():
        if key in report.get("not_in_input", ()):
            yield f"{TITLES[value]}: not in the input. Its shape follows its neighbours."
        elif (share := report["outside_scan"][key]) >= 0.05:
            yield f"{TITLES[value]}: {share:.0%} lies outside the scan. That part follows its neighbours."
    if not report.get("rv_visible", True):
        yield "Right ventricle: its blood is hardly brighter than muscle, so its shape and volume are an estimate."
    yield from thickness_notices(report)


def shows_rv(report: dict[str, Any]) -> bool:
    return bool(report.get("rv_visible", True)) and "rv" not in report.get("not_in_input", ())


def thickness_notices(report: dict[str, Any]) -> list[str]:
    """A sentence if the report's thin walls fall short of their thickness."""
    reached = report.get("thin_walls", {}).get(REACHED, 100)
    notice = f"Thin walls: only {reached:.0f}% of their area is within 15% of the thickness. Thinner ones fit better."
    return [notice] if reached < 95 else []
