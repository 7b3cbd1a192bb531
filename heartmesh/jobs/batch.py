"""Either job over a folder of cases."""

import errno
import os
from collections.abc import Generator
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import heartmesh
from heartmesh.core import resources
from heartmesh.core.errors import Refusal
from heartmesh.core.progress import Progress, silent
from heartmesh.formats.arrays import read_arrays
from heartmesh.formats.cohorts import find_cases
from heartmesh.formats.folders import ELSEWHERE, REPORT, check_replaceable, digest, read_report, staged
from heartmesh.formats.names import visible
from heartmesh.jobs import cohort_report
from heartmesh.jobs.biventricle import BiventricleJob
from heartmesh.jobs.case import Case, Outcome
from heartmesh.jobs.common import PathLike, report_header, text_paths
from heartmesh.jobs.pools import default_workers, run_here, run_on_dask
from heartmesh.jobs.whole_heart import WholeHeartJob

_MODELS = {"whole-heart": resources.WHOLE_HEART_MODEL, "biventricle": resources.BIVENTRICLE_MODEL}
_OPTIONS = {
    "whole-heart": ("modality", "labels", "series", "template", "thin_wall_mm", "model", "device", "refine"),
    "biventricle": ("labels", "rv_wall_mm", "ball_pivoting", "model", "device", "refine"),
}
_NO_ROOM = tuple(os.strerror(getattr(errno, name)) for name in ("ENOSPC", "EDQUOT") if hasattr(errno, name))


def mesh_batch(
    job: str,
    folder: PathLike,
    out: PathLike,
    *,
    cases: str | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    overwrite: bool = False,
    progress: Progress = silent,
    **options: Any,
) -> list[dict[str, Any]]:
    """Run one job on every case in a folder. The same call again goes on where it stopped, and retries failures.

    Args:
        job: "whole-heart" or "biventricle".
        folder: Holds an image file or a folder for each case.
        out: Gets a result folder for each case, `cases.csv` and `report.html`.
        cases: A pattern within `folder`, such as "*/ct.nii.gz". Each match is then a case.
        workers: Processes on this machine. By default one a core, as far as the memory goes.
        scheduler: A Dask scheduler's address or file, in place of `workers`.
        overwrite: Allows replacing results that are edited, or that came from other settings or another input.
        progress: Called as each case ends.
        options: Those of `mesh_whole_heart` or `mesh_biventricle`, for every case.

    Returns:
        The rows of `cases.csv`. A case that failed has its `cause` and `remedy`.

    Raises:
        Refusal: The batch cannot start or go on. The cases that are finished stay.

    Example:
        >>> rows = mesh_batch("whole-heart", "scans", "hearts")  # doctest: +SKIP
        >>> [row["case"] for row in rows if row["status"] == "failed"]  # doctest: +SKIP
    """
    folder, out, options = Path(folder).absolute(), Path(out).absolute(), _checked(job, options)
    if workers is not None and (workers < 1 or scheduler):
        raise Refusal("--workers is a count for this machine.", "Give 1 or more, and none with --scheduler.")
    if folder.resolve().is_relative_to(out.resolve()):
        raise Refusal(f"{out} holds the cases themselves.", "Choose an output folder for the results alone.")
    labelled = job == "biventricle" or options["labels"] is not None
    found = find_cases(folder, cases, out, labelled=labelled, reserved={REPORT, *cohort_report.FILES})
    header = report_header("batch", folder) | {"settings": _settings(job, options)}
    _claim(out, folder, header, overwrite)
    todo = [Case(n, job, str(path), str(out / n), options, header["settings"], overwrite) for n, path in found.items()]
    progress(f"Starting on {len(todo)} cases", 0.0)
    running = run_on_dask(todo, scheduler, progress) if scheduler else run_here(todo, workers or default_workers())
    outcomes = _collected(running, len(todo), progress)
    rows = [cohort_report.row(job, outcomes[name], folder, out) for name in found]
    done = {row["case"].partition("/")[0] for row in rows if row["status"] == "done"}
    others = [each.name for each in visible(out) if (each / REPORT).is_file() and each.name not in done]
    check_replaceable(out, cohort_report.FILES, [folder], overwrite)
    with staged(out, header | {"cases": len(rows), "failed": sum(row["status"] != "done" for row in rows)}) as scratch:
        cohort_report.write(scratch, folder.name, rows, others)
    return rows


def _checked(job: str, options: dict[str, Any]) -> dict[str, Any]:
    """All of the job's options, as any machine can take them. What would fail every case is refused at once."""
    from heartmesh.formats.labels import scheme_table

    if job not in _OPTIONS:
        raise Refusal(f"'{job}' is not a job.", "Choose 'whole-heart' or 'biventricle'.")
    if unknown := options.keys() - _OPTIONS[job]:
        raise Refusal(
            f"'{min(unknown)}' is not an option of a {job} batch.", f"Choose from: {', '.join(_OPTIONS[job])}."
        )
    given = {name: value for name, value in options.items() if value is not None}
    schemes = [str(Path(each).absolute()) if Path(each).is_file() else each for each in text_paths(given.get("labels"))]
    given |= {name: str(Path(given[name]).absolute()) for name in ("model", "template") if name in given}
    given |= {name: str(given[name]).lower() for name in ("modality", "series") if name in given}
    given["labels"] = schemes if job == "biventricle" else next(iter(schemes), None)
    sample = BiventricleJob([], **given) if job == "biventricle" else WholeHeartJob("", **given)
    sample.check()
    for scheme in schemes:
        scheme_table(scheme)
    read_arrays(Path(sample.model or _MODELS[job]), f"{job} model")
    return {name: getattr(sample, name) for name in _OPTIONS[job]}


def _settings(job: str, options: dict[str, Any]) -> dict[str, Any]:
    """All that shapes a result but its input. Files count by their content."""
    settings = {"job": job, "heartmesh_version": heartmesh.__version__} | options
    settings["model"] = digest(Path(options["model"] or _MODELS[job]))
    settings["labels"] = [
        digest(Path(each)) if Path(each).is_file() else each for each in text_paths(options["labels"])
    ]
    if options.get("template"):
        settings["template"] = digest(Path(options["template"]))
    del settings["device"]
    return settings


def _claim(out: Path, folder: Path, header: dict[str, Any], overwrite: bool) -> None:
    """Mark the folder as this batch's before any case runs, so that no other can mix its results in."""
    check_replaceable(out, cohort_report.FILES, [folder], overwrite)
    earlier = None
    with suppress(Refusal):
        earlier = read_report(out)
    if earlier is not None and earlier.get("settings") == header["settings"] and earlier["input"] == header["input"]:
        return
    if earlier is not None and not overwrite:
        changed = [name for name, value in header["settings"].items() if earlier.get("settings", {}).get(name) != value]
        raise Refusal(f"{out} holds results with other settings: {', '.join(changed)}.", ELSEWHERE)
    with staged(out, header):
        pass


def _collected(running: Generator[Outcome], count: int, progress: Progress) -> dict[str, Outcome]:
    outcomes = {}
    with closing(running):
        for outcome in running:
            if any(words in outcome.cause for words in _NO_ROOM):
                raise Refusal("The disk is full.", "Free some space, and repeat the command. Finished cases are kept.")
            outcomes[outcome.name] = outcome
            said = {"done": "done", "kept": "already done"}.get(outcome.status, f"failed. {outcome.cause}")
            progress(f"{len(outcomes)}/{count} {outcome.name}: {said}", len(outcomes) / count)
    return outcomes
