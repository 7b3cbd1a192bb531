"""A biventricle report in a few lines, for the command line and the panel."""

from collections.abc import Iterator
from typing import Any

from heartmesh.core.beat import ejection_rows
from heartmesh.core.ventricles import TITLES


def summary_rows(report: dict[str, Any]) -> Iterator[tuple[str, str]]:
    """Over a cycle, the volumes are those of end-diastole."""
    frame = _end_diastole(report)
    for name, title in TITLES.items():
        yield title + " at ED" * ("cycle" in report), f"{frame['volumes_ml'][name]:.1f} ml"
    yield "LV mass", f"{frame['lv_mass_g']:.1f} g"
    yield from ejection_rows(report)


def measurements(report: dict[str, Any]) -> dict[str, Any]:
    """A row of a batch's table, at end-diastole."""
    frame, strains = _end_diastole(report), report.get("cycle", {}).get("global_strain_percent", {})
    return (
        {"confidence": report["confidence"]}
        | {f"{name}_ml": value for name, value in frame["volumes_ml"].items()}
        | {"lv_mass_g": frame["lv_mass_g"], "slices": len(report["slices"]), "handedness": report["handedness"]}
        | {f"{name}_strain_percent": value for name, value in strains.items()}
    )


def _end_diastole(report: dict[str, Any]) -> dict[str, Any]:
    return report["frames"][report["cycle"]["ed_frame"] if "cycle" in report else 0]


def notices(report: dict[str, Any]) -> Iterator[str]:
    if report["handedness"] == "left":
        yield "The study is mirrored, or has no true orientation. The mesh overlays it, and so is mirrored too."
    for name in report["set_aside"]:
        yield f"'{name}' could not be reconciled with the other slices, and was set aside."
    if stiff := [str(number) for number, frame in enumerate(report["frames"]) if frame["quality"]["stiffened"]]:
        yield f"To stay sound, the mesh follows the contours less closely in frames: {', '.join(stiff)}."
