"""A whole-heart report in a few lines, for the command line and the panel."""

from collections.abc import Iterator
from typing import Any

from heartmesh.core.anatomy import STRUCTURES, TITLES
from heartmesh.core.beat import ejection_rows


def summary_rows(report: dict[str, Any]) -> Iterator[tuple[str, str]]:
    for key, value in STRUCTURES.items():
        yield TITLES[value], f"{report['volumes_ml'][key]:.1f} ml"
    yield "Thick-wall LV", f"{report['volumes_ml']['lv_wall']:.1f} ml"
    yield from ejection_rows(report)


def notices(report: dict[str, Any]) -> Iterator[str]:
    """A sentence for each structure that the input did not show in full."""
    for key, value in STRUCTURES.items():
        if key in report.get("not_in_input", ()):
            yield f"{TITLES[value]}: not in the input. Its shape follows its neighbours."
        elif (share := report["outside_scan"][key]) >= 0.05:
            yield f"{TITLES[value]}: {share:.0%} lies outside the scan. That part follows its neighbours."
