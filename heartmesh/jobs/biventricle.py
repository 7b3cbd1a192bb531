"""The biventricle job, which the command line, Python and Slicer all run."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import ClassVar

from heartmesh.core.contours import Study
from heartmesh.core.errors import Refusal
from heartmesh.core.progress import Progress, silent
from heartmesh.core.resources import BIVENTRICLE_MODEL
from heartmesh.core.ventricles import RV_WALL_RANGE_MM, SURFACES, Biventricle, frame_folders
from heartmesh.formats.folders import check_replaceable
from heartmesh.formats.guide_points import guide_point_files, read_guide_points
from heartmesh.jobs.common import PathLike, pages, report_header, text_path, text_paths

_FRAME_FILES = [
    *(f"surfaces/{name}.vtp" for name in SURFACES),
    "wall.vtp",
    "points.vtp",
    "slices.csv",
    "state.safetensors",
]


@dataclass(frozen=True)
class BiventricleJob:
    """Plain data, so that it can be sent to a worker. Each view is its files in time. See `mesh_biventricle`."""

    NEEDS_TORCH: ClassVar[bool] = False

    views: list[list[str]]
    out: str | None = None
    labels: list[str] = field(default_factory=list)
    model: str | None = None
    device: str = "auto"
    refine: bool = True
    rv_wall_mm: float = 3.0
    ball_pivoting: bool = False
    overwrite: bool = False
    contours: str | None = None
    """A scratch folder that also gets the contours before and after correction, for Slicer to show."""
    batch_key: str | None = None
    """For a case of a batch: what tells a later run that this result is up to date."""

    def check(self) -> None:
        if not re.fullmatch(r"auto|cpu|mps|cuda(:\d+)?", self.device):
            raise Refusal(f"'{self.device}' is not a device.", "Choose 'cpu' or 'auto'.")
        if not RV_WALL_RANGE_MM[0] <= self.rv_wall_mm <= RV_WALL_RANGE_MM[1]:
            raise Refusal(
                f"An RV wall of {self.rv_wall_mm:g} mm is out of range.",
                "Choose from {:g} to {:g} mm.".format(*RV_WALL_RANGE_MM),
            )

    def run(self, progress: Progress = silent) -> Biventricle:
        self.check()
        progress("Reading the input", 0.0)
        sources, study = [Path(file) for view in self.views for file in view], self._read()
        if self.out is not None:
            names = [*_FRAME_FILES, *["ball_pivoting.vtp"] * self.ball_pivoting]
            names = [folder + name for folder in frame_folders(len(study.frames)) for name in names]
            check_replaceable(Path(self.out), [*names, "slices.csv", *pages(self.batch_key)], sources, self.overwrite)
        from heartmesh.biventricle.model import kept_model
        from heartmesh.biventricle.pipeline import reconstruct

        model = kept_model(Path(self.model or BIVENTRICLE_MODEL))
        result = reconstruct(study, model, refine=self.refine, rv_wall_mm=self.rv_wall_mm, progress=progress)
        result = replace(
            result, report=report_header("biventricle", *sources, batch_key=self.batch_key) | result.report
        )
        if self.out is not None:
            from heartmesh.biventricle.outputs import write_result

            progress("Writing the results", 0.85)
            write_result(Path(self.out), result, model, with_ball_pivoting=self.ball_pivoting)
        if self.contours is not None:
            from heartmesh.biventricle.contour_files import write_contours

            write_contours(Path(self.contours), result)
        progress("Done", 1.0)
        return result

    def _read(self) -> Study:
        views = [[Path(file) for file in view] for view in self.views]
        if not views or not all(views):
            raise Refusal("There is no input.", "Give label images, one for each view, or a guide-point folder.")
        if len(views) == 1 and views[0][0].is_dir() and guide_point_files(views[0][0]):
            return read_guide_points(views[0][0])
        from heartmesh.biventricle.tracing import study_from_views
        from heartmesh.formats.labels import scheme_table
        from heartmesh.formats.views import files_of_views, read_view

        return study_from_views(
            [read_view(files) for files in files_of_views(views)], [*map(scheme_table, self.labels)]
        )


def mesh_biventricle(
    inputs: PathLike | Sequence[PathLike] = (),
    out: PathLike | None = None,
    *,
    frames: Sequence[Sequence[PathLike]] = (),
    labels: PathLike | Sequence[PathLike] = (),
    model: PathLike | None = None,
    device: str = "auto",
    refine: bool = True,
    rv_wall_mm: float = 3.0,
    ball_pivoting: bool = False,
    overwrite: bool = False,
    progress: Progress = silent,
) -> Biventricle:
    """Turn the contours of a cine study into a biventricular mesh for each frame.

    Args:
        inputs: Label images, one for each view or slice, a folder of them, or a guide-point folder.
        out: The folder for the result files. Without it nothing is written.
        frames: Further views, each given as one file for each frame.
        labels: Overrides the inferred labels, once for all views or once for each: "lv=1,myocardium=2,rv=3",
            a scheme such as "acdc", or a JSON file.
        model: A model file in place of the shipped one.
        device: As for the whole heart. This job is always quickest on the CPU, and runs there.
        refine: False delivers the mesh nearest to the network's cloud, and corrects no slice.
        rv_wall_mm: The RV wall's thickness, where no contour gives it.
        ball_pivoting: Also write the paper's ball-pivoting mesh. This needs pymeshlab.
        overwrite: Allows replacing files in `out` that are edited, or that came from another input.
        progress: Called with each stage's name and the fraction done.

    Raises:
        Refusal: The input cannot give a trustworthy mesh. Nothing has been written.

    Example:
        >>> result = mesh_biventricle(["sax.nii.gz", "4ch.nii.gz"], "result")  # doctest: +SKIP
        >>> result.volumes_ml["lv_endo"], result.frames[0].wall.faces.shape  # doctest: +SKIP
    """
    views = [*([file] for file in text_paths(inputs)), *map(text_paths, frames)]
    job = BiventricleJob(
        views,
        text_path(out),
        text_paths(labels),
        text_path(model),
        device,
        refine,
        rv_wall_mm,
        ball_pivoting,
        overwrite,
    )
    return job.run(progress)
