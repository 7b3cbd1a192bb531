"""Scoring a model on labelled scans, in the paper's tables."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from heartmesh.core import anatomy
from heartmesh.core.errors import Refusal
from heartmesh.core.mesh import Complex
from heartmesh.core.progress import Progress, silent
from heartmesh.formats import charts, html
from heartmesh.formats.datasets import Entry
from heartmesh.formats.images import read_volume
from heartmesh.formats.labels import read_labels
from heartmesh.formats.tables import write_csv
from heartmesh.geometry.intersection import intersecting_faces
from heartmesh.wholeheart.model import LinFloNet
from heartmesh.wholeheart.pipeline import from_scan
from heartmesh.wholeheart.scans import working_copy
from heartmesh.wholeheart.scoring import MEASURES, WHOLE_HEART, score

Row = dict[str, Any]
COLUMNS = MEASURES | {"intersecting_before_repair_percent": "SIF before repair (%)", "intersecting_percent": "SIF (%)"}
_TITLES = {key: anatomy.TITLES[value] for key, value in anatomy.STRUCTURES.items()} | {WHOLE_HEART: "Whole heart"}
_COLOURS = dict(zip(_TITLES, (*anatomy.COLOURS.values(), (90, 90, 90)), strict=True))


def evaluate(
    entries: Sequence[Entry], model: LinFloNet, template: Complex, *, refine: bool, progress: Progress = silent
) -> tuple[list[Row], dict[str, str]]:
    """A row for each case and structure, and the cause for each case that was refused."""
    rows, refused = [], {}
    for number, entry in enumerate(entries):
        assert entry.image and entry.labels and entry.scheme
        progress(f"Scoring {entry.name}", number / len(entries))
        try:
            truth = read_labels(entry.labels, entry.scheme)
            fitted = from_scan(working_copy(read_volume(entry.image)), model, template, refine=refine)
        except Refusal as refusal:
            refused[entry.name] = refusal.cause
            continue
        mesh = fitted.result.mesh
        crossing = [intersecting_percent(each) for each in (mesh.moved(mesh.points - fitted.repairs), mesh)]
        for name, scores in score(mesh, truth).items():
            values = (*scores.values(), *(each[name] for each in crossing))
            rows.append(
                {"case": entry.name, "structure": name, **dict(zip(COLUMNS, np.round(values, 4).tolist(), strict=True))}
            )
    return rows, refused


def intersecting_percent(mesh: Complex) -> dict[str, float]:
    """The paper's SIF: the share of each structure's faces that cross another face of the heart."""
    heart = mesh.only(anatomy.STRUCTURES.values())
    crosses = np.isin(np.arange(len(heart.faces)), intersecting_faces(heart.points, heart.faces))
    shares = {key: crosses[heart.outward([value])[0]].mean() for key, value in anatomy.STRUCTURES.items()}
    return {key: 100 * float(share) for key, share in (shares | {WHOLE_HEART: crosses.mean()}).items()}


def _by_structure(rows: Sequence[Row], column: str) -> dict[str, list[float]]:
    values = {key: [row[column] for row in rows if row["structure"] == key] for key in _TITLES}
    return {key: each for key, each in values.items() if each}


def table(rows: Sequence[Row]) -> Iterator[list[str]]:
    """The header, and then each structure's mean and standard deviation over the cases."""
    yield ["Structure", *COLUMNS.values()]
    columns = [_by_structure(rows, column) for column in COLUMNS]
    for key in columns[0]:
        yield [_TITLES[key], *(f"{np.mean(each[key]):.3f} +- {np.std(each[key]):.3f}" for each in columns)]


def write_scores(folder: Path, name: str, rows: Sequence[Row], refused: dict[str, str]) -> None:
    write_csv(folder / "scores.csv", rows)
    header, *cells = table(rows)
    plots = (
        charts.strip_chart([(values, _COLOURS[key]) for key, values in _by_structure(rows, column).items()], title)
        for column, title in MEASURES.items()
    )
    pieces = [
        *(html.notice(f"{case} was refused, and is not in the means: {cause}") for case, cause in refused.items()),
        html.table(header, cells),
        html.legend((_TITLES[key], _COLOURS[key]) for key in _by_structure(rows, "dice")),
        html.gallery(plots),
    ]
    (folder / "report.html").write_text(html.page(f"Scores: {name}", pieces), encoding="utf-8", errors="replace")
