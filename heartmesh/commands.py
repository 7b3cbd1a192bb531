"""What each command does and prints. Each imports what it needs only when it runs, so that `--help` is quick."""

import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import heartmesh
from heartmesh.core import resources
from heartmesh.core.errors import Refusal
from heartmesh.core.progress import Progress

Runner = Callable[[Any, Progress], Any]


def _progress(stage: str, fraction: float) -> None:
    print(f"[{fraction:4.0%}] {stage}", file=sys.stderr, flush=True)


def _summarise(result: "heartmesh.WholeHeart | heartmesh.Biventricle", out: Path) -> None:
    from heartmesh.core.beat import ejection_rows

    if isinstance(result, heartmesh.WholeHeart):
        from heartmesh.wholeheart.summary import notices
    else:
        from heartmesh.biventricle.summary import notices
    for name, volume_ml in result.volumes_ml.items():
        print(f"{name:<18}{volume_ml:7.1f} ml")
    beat = map(" ".join, ejection_rows(result.report))
    print(*beat, *notices(result.report), f"Report: {out / 'report.html'}", sep="\n")


def whole_heart(out: Path, **options: Any) -> None:
    _summarise(heartmesh.mesh_whole_heart(out=out, progress=_progress, **options), out)


def biventricle(out: Path, **options: Any) -> None:
    _summarise(heartmesh.mesh_biventricle(out=out, progress=_progress, **options), out)


def batch(job: str, out: Path, **options: Any) -> None:
    rows = heartmesh.mesh_batch(job, out=out, progress=_progress, **options)
    failed = [row for row in rows if row["status"] == "failed"]
    print(f"{len(rows) - len(failed)} done, {len(failed)} failed")
    print(f"Table: {out / 'cases.csv'}", f"Report: {out / 'report.html'}", sep="\n")
    if len(failed) == len(rows):
        raise Refusal("Every case failed. {case}: {cause}".format(**failed[0]), failed[0]["remedy"])


def export(out: Path, **options: Any) -> None:
    report = heartmesh.export_result(out=out, progress=_progress, **options)
    print(
        f"{report['part']}: {report['tetrahedra']:,} tetrahedra and {report['nodes']:,} nodes, in {report['units']}",
        "Scaled Jacobian: at least {least_scaled_jacobian}, and over 0.2 in {percent_over_0_2}%".format(
            **report["quality"]
        ),
        f"Faces: {', '.join(report['faces'])}",
        *report["notices"],
        f"Export: {out}",
        sep="\n",
    )


def demo(out: Path) -> None:
    from heartmesh.jobs.demo import demo_biventricle, demo_whole_heart

    _summarise(demo_whole_heart(out, _progress), out / "whole-heart")
    _summarise(demo_biventricle(out, _progress), out / "biventricle")


def volume_templates(**options: Any) -> None:
    from heartmesh.jobs.template import make_volume_templates

    print(*make_volume_templates(progress=_progress, **options), sep="\n")


def template(**options: Any) -> None:
    from heartmesh.jobs.template import make_template

    print(f"Template: {make_template(progress=_progress, **options)}")


def shape_model(mean: Path, hearts: list[list[str]], out: Path, overwrite: bool) -> None:
    from heartmesh.biventricle.shape_building import build_shapes
    from heartmesh.biventricle.shapes import write_shapes

    if out.exists() and not overwrite:
        raise Refusal(f"{out} exists.", "Choose another file, or pass --overwrite.")
    write_shapes(out, build_shapes(mean, [(Path(folder), scheme) for folder, scheme in hearts], _progress))
    print(f"Shape model: {out}")


def prepare(runner: Runner, job: str, **options: Any) -> None:
    from heartmesh.jobs.training import PrepareBiventricleJob, PrepareWholeHeartJob

    kind = PrepareWholeHeartJob if job == "whole-heart" else PrepareBiventricleJob
    print(f"Wrote {runner(kind(**options), _progress)} cases to {options['out']}")


def train(runner: Runner, **options: Any) -> None:
    from heartmesh.jobs.training import TrainJob

    model = runner(TrainJob(**options), _progress)
    if os.environ.get("RANK", "0") == "0":
        print(f"Model: {model}")


def evaluate_whole_heart(**options: Any) -> None:
    from heartmesh.jobs.evaluation import EvaluateWholeHeartJob

    print(EvaluateWholeHeartJob(**options).run(_progress))


def evaluate_biventricle(model: Path | None, count: int) -> None:
    from heartmesh.biventricle.evaluate import evaluate_biventricle
    from heartmesh.biventricle.model import load_model

    rows = evaluate_biventricle(load_model(model or resources.BIVENTRICLE_MODEL), count, _progress)
    for cells in (rows[0], *(row.values() for row in rows)):
        print(*(f"{cell!s:>14}" for cell in cells))
