"""The export job, which the command line, Python and Slicer all run."""

import json
import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

from heartmesh.core.anatomy import AORTA, LA, PULMONARY_ARTERY, RA, RV
from heartmesh.core.errors import Refusal
from heartmesh.core.progress import Progress, silent
from heartmesh.formats.folders import REPORT, check_replaceable, staged
from heartmesh.jobs.common import PathLike, report_header, text_path
from heartmesh.simulation import parts

SOLVERS = ("svmultiphysics", "opencarp", "fenicsx", "vtu", "stl")
PARTS = {
    job: tuple(name for name, part in parts.PARTS.items() if part.job == job) for job in ("whole-heart", "biventricle")
}
HELIX_DEGREES, SHEET_DEGREES = (60.0, -60.0), (-65.0, 25.0)
EDGE_RANGE_MM, WALL_RANGE_MM, BEAT_RANGE_S = (0.3, 4.0), (1.0, 5.0), (0.01, 100.0)


@dataclass(frozen=True)
class ExportJob:
    """Plain data, so that it can be sent to a worker. See `export_result` for the fields."""

    result: str
    out: str
    solver: str
    part: str | None = None
    edge_length_mm: float | None = None
    overwrite: bool = False
    preview: str | None = None
    helix_degrees: Sequence[float] = HELIX_DEGREES
    sheet_degrees: Sequence[float] = SHEET_DEGREES
    rv_wall_mm: float | None = None
    atrial_wall_mm: float | None = None
    vessel_wall_mm: float | None = None
    beat_s: float = 1.0

    def run(self, progress: Progress = silent) -> dict[str, Any]:
        """Returns what report.json holds, less the files' digests."""
        from heartmesh.simulation.sources import find_states, read_source

        out, (job, states) = Path(self.out), find_states(Path(self.result))
        part = self._checked_part(job)
        self._check_numbers()
        check_replaceable(out, [], states, self.overwrite)
        self._check_earlier_export(out, part)
        progress("Reading the result", 0.0)
        from heartmesh.simulation.pipeline import build_model
        from heartmesh.simulation.vtu import write_tetrahedra

        try:
            writer = import_module(f"heartmesh.simulation.{self.solver}")
        except ModuleNotFoundError as error:
            raise Refusal(f"{self.solver} needs {error.name}.", f"Install it: `pip install {error.name}`.") from error
        walls_mm = {RV: self.rv_wall_mm} | dict.fromkeys((LA, RA), self.atrial_wall_mm)
        model, facts = build_model(
            read_source(job, states),
            part,
            edge_mm=self.edge_length_mm,
            helix_degrees=self.helix_degrees,
            sheet_degrees=self.sheet_degrees,
            walls_mm=walls_mm | dict.fromkeys((AORTA, PULMONARY_ARTERY), self.vessel_wall_mm),
            beat_s=self.beat_s,
            progress=progress,
        )
        progress("Writing the files", 0.8)
        report = report_header("export", *states)
        report["input"]["name"] = Path(self.result).resolve().name
        report |= {
            "solver": self.solver,
            "part": part,
            "units": writer.UNITS,
            "edge_length_mm": self.edge_length_mm,
        } | facts
        with staged(out, report) as folder:
            writer.write(folder, model)
            names = [file.relative_to(folder).as_posix() for file in folder.rglob("*") if file.is_file()]
            check_replaceable(out, names, states, self.overwrite)
            if self.preview is not None:
                write_tetrahedra(Path(self.preview), model)
        progress("Done", 1.0)
        return report

    def _checked_part(self, job: str) -> str:
        part = self.part or PARTS[job][0]
        if self.solver not in SOLVERS:
            raise Refusal(f"'{self.solver}' is not a solver.", f"Choose from: {', '.join(SOLVERS)}.")
        if part not in PARTS[job]:
            raise Refusal(f"A {job} result has no part '{part}'.", f"Choose from: {', '.join(PARTS[job])}.")
        if part != "whole-heart" and {self.rv_wall_mm, self.atrial_wall_mm, self.vessel_wall_mm} != {None}:
            raise Refusal(
                f"The walls of {part} are those of the result, and cannot be changed here.",
                "Leave the thickness out, and give --thin-wall-mm or --rv-wall-mm to the job that makes the result.",
            )
        if self.preview is not None and not self.preview.endswith(".vtu"):
            raise Refusal(f"The preview, {self.preview}, is not a .vtu file.", "Give a name that ends in .vtu.")
        return part

    def _check_numbers(self) -> None:
        if len(self.helix_degrees) != 2 or len(self.sheet_degrees) != 2:
            raise Refusal("Fibre and sheet angles come in pairs.", "Give the endocardium's, then the epicardium's.")
        for title, values, (low, high), unit in (
            ("An edge length", [self.edge_length_mm], EDGE_RANGE_MM, "mm"),
            ("A wall", [self.rv_wall_mm, self.atrial_wall_mm, self.vessel_wall_mm], WALL_RANGE_MM, "mm"),
            ("An angle", [*self.helix_degrees, *self.sheet_degrees], (-90, 90), "degrees"),
            ("A beat", [self.beat_s], BEAT_RANGE_S, "s"),
        ):
            for value in values:
                if value is not None and not low <= value <= high:
                    raise Refusal(
                        f"{title} of {value:g} {unit} is out of range.", f"Choose from {low:g} to {high:g} {unit}."
                    )

    def _check_earlier_export(self, out: Path, part: str) -> None:
        """A rerun replaces its own files, but another part's or solver's are not its own."""
        with suppress(OSError, ValueError, KeyError, TypeError):
            earlier = json.loads((out / REPORT).read_bytes())
            if not self.overwrite and (earlier["part"], earlier["solver"]) != (part, self.solver):
                raise Refusal(
                    f"{out} holds {earlier['part']} for {earlier['solver']}.",
                    "Choose another output folder, or pass --overwrite.",
                )


def export_result(
    result: PathLike,
    out: PathLike,
    *,
    solver: str,
    part: str | None = None,
    edge_length_mm: float | None = None,
    helix_degrees: Sequence[float] = HELIX_DEGREES,
    sheet_degrees: Sequence[float] = SHEET_DEGREES,
    rv_wall_mm: float | None = None,
    atrial_wall_mm: float | None = None,
    vessel_wall_mm: float | None = None,
    beat_s: float = 1.0,
    preview: PathLike | None = None,
    overwrite: bool = False,
    progress: Progress = silent,
) -> dict[str, Any]:
    """Write one part of a result as tetrahedra, named faces and fibres, in a solver's layout and units.

    Args:
        result: The folder that a job wrote, or one frame's folder within it.
        out: The folder for the solver's files.
        solver: "svmultiphysics", "opencarp", "fenicsx", "vtu" or "stl".
        part: "lv-wall" (the default), "whole-heart", "left-heart-blood" or "right-heart-blood"; or "biventricle".
        edge_length_mm: Remesh at this size, which needs tetgen. Without it, all patients share one connectivity.
        helix_degrees: The fibres' angle to the circumference, at the endocardium and at the epicardium.
        sheet_degrees: The sheets' angle to the transmural direction, likewise.
        rv_wall_mm: For "whole-heart". By default 3, and less in a child.
        atrial_wall_mm: Likewise, by default 2.
        vessel_wall_mm: Likewise, by default 2.
        beat_s: The time that a sequence spans, for svMultiPhysics.
        preview: A .vtu file that also gets the tetrahedra, in LPS millimetres, with their quality.
        overwrite: Allows replacing files in `out` that are edited, or that came from another export.
        progress: Called with each stage's name and the fraction done.

    Returns:
        The report: counts, face and region numbers, volumes and quality.

    Raises:
        Refusal: No sound mesh can be written. `out` is as it was.

    Example:
        >>> export_result("heart", "lv", solver="fenicsx")["quality"]  # doctest: +SKIP
    """
    job = ExportJob(
        os.fspath(result),
        os.fspath(out),
        solver.lower(),
        part,
        edge_length_mm,
        overwrite,
        text_path(preview),
        [*map(float, helix_degrees)],
        [*map(float, sheet_degrees)],
        rv_wall_mm,
        atrial_wall_mm,
        vessel_wall_mm,
        beat_s,
    )
    return job.run(progress)
