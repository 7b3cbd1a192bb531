"""A batch's table, and its page of thumbnails."""

import os
from pathlib import Path
from typing import Any

from heartmesh.biventricle import summary as biventricle
from heartmesh.formats import html
from heartmesh.formats.folders import read_report
from heartmesh.formats.names import THUMBNAIL
from heartmesh.formats.tables import write_csv
from heartmesh.jobs.case import Outcome
from heartmesh.wholeheart import summary as whole_heart

FILES = TABLE, PAGE = "cases.csv", "report.html"
_LAST = ("notices", "cause", "remedy")


def row(job: str, outcome: Outcome, folder: Path, out: Path) -> dict[str, Any]:
    """It says nothing of the run or the machine, so that any run of a cohort gives the same table."""
    if outcome.status == "failed":
        texts = (text.replace(f"{folder}{os.sep}", "").replace(f"{out}{os.sep}", "") for text in vars(outcome).values())
        return dict(zip(("case", "status", "cause", "remedy"), (t.replace("\n ", ";") for t in texts), strict=True))
    report, summary = read_report(out / outcome.name), whole_heart if job == "whole-heart" else biventricle
    cells = {"case": outcome.name, "status": "done"} | summary.measurements(report)
    cells["frames"] = len(report.get("frames", [None]))
    for side in ("lv", "rv") if "cycle" in report else ():
        cells |= {f"{side}_{name}": value for name, value in report["cycle"][side].items()}
    return cells | {"notices": " ".join(summary.notices(report))}


def write(scratch: Path, title: str, rows: list[dict[str, Any]], others: list[str]) -> None:
    """`others` are result folders beside these that are not in the table."""
    columns = [*dict.fromkeys(name for cells in rows for name in cells if name not in _LAST), *_LAST]
    write_csv(scratch / TABLE, [{name: cells.get(name) for name in columns} for cells in rows])
    done = sorted((cells for cells in rows if cells["status"] == "done"), key=lambda cells: cells["confidence"])
    failed = [(cells["case"], f"{cells['cause']} {cells['remedy']}") for cells in rows if cells["status"] != "done"]
    cards = (
        html.card(
            f"{cells['case']}/{THUMBNAIL}",
            f"{cells['case']}/report.html",
            f"{cells['case']}: confidence {cells['confidence']:.2f}. {cells['notices']}",
        )
        for cells in done
    )
    pieces = [html.paragraph(f"{len(done)} done and {len(failed)} failed. For research use only.")]
    if others:
        pieces.append(html.notice(f"These folders are from earlier runs, and not in the table: {', '.join(others)}."))
    pieces += [html.heading("Done, the least confident first"), html.gallery(cards)] * bool(done)
    pieces += [html.heading("Failed"), html.table(("Case", "Cause and remedy"), failed, is_text=True)] * bool(failed)
    (scratch / PAGE).write_text(html.page(f"Batch: {title}", pieces), encoding="utf-8", errors="replace")
