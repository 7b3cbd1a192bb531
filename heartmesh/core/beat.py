"""The frames of a heartbeat, and its measures."""

from collections.abc import Iterator, Sequence
from typing import Any


def beat_measures(lv: Sequence[float], rv: Sequence[float]) -> dict[str, Any]:
    """From each frame's volumes in millilitres. ED and ES are the LV's fullest and emptiest frames."""
    diastole, systole = lv.index(max(lv)), lv.index(min(lv))
    summary: dict[str, Any] = {"ed_frame": diastole, "es_frame": systole}
    for side, volumes in {"lv": lv, "rv": rv}.items():
        edv, esv = volumes[diastole], volumes[systole]
        summary[side] = {
            "edv_ml": edv,
            "esv_ml": esv,
            "stroke_volume_ml": round(edv - esv, 2),
            "ejection_fraction_percent": round(100 * (edv - esv) / edv, 2),
        }
    return summary


def ejection_rows(report: dict[str, Any]) -> Iterator[tuple[str, str]]:
    for side in ("lv", "rv") if "cycle" in report else ():
        percent = report["cycle"][side]["ejection_fraction_percent"]
        yield f"{side.upper()} ejection fraction", "not measurable" if percent is None else f"{percent:.0f}%"
