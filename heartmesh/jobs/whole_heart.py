"""The whole-heart job, which the command line, Python and Slicer all run."""

import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from heartmesh.core import anatomy
from heartmesh.core.errors import Refusal
from heartmesh.core.heart import WholeHeart
from heartmesh.core.progress import Progress, silent
from heartmesh.core.resources import WHOLE_HEART_MODEL
from heartmesh.core.volume import Volume
from heartmesh.formats.folders import check_replaceable
from heartmesh.jobs.common import PathLike, report_header, text_path

if TYPE_CHECKING:
    from heartmesh.wholeheart.scans import Scan

THIN_WALL_RANGE_MM = (0.5, 4.0)
FILES = [
    "heart.vtp",
    "lv_wall.vtp",
    *(f"surfaces/{name}.vtp" for name in anatomy.STRUCTURES),
    "labels.nii.gz",
    "state.safetensors",
    "report.html",
]


@dataclass(frozen=True)
class WholeHeartJob:
    """Plain data, so that it can be sent to a worker. See `mesh_whole_heart` for the fields."""

    input: str
    out: str | None = None
    modality: str | None = None
    labels: str | None = None
    model: str | None = None
    template: str | None = None
    device: str = "auto"
    refine: bool = True
    overwrite: bool = False
    thin_wall_mm: float | None = None

    def run(self, progress: Progress = silent) -> WholeHeart:
        source = Path(self.input)
        self._check(source)
        progress("Reading the input", 0.0)
        with ThreadPoolExecutor(1) as pool:
            reading = pool.submit(self._read, source)
            # Importing torch takes as long as reading a large scan, so the two overlap.
            from heartmesh.training.devices import choose_device
            from heartmesh.wholeheart import outputs, pipeline
            from heartmesh.wholeheart.model import load_model
            from heartmesh.wholeheart.template import load_template

            volume, scan = reading.result()
        own, device = load_template(Path(self.template)) if self.template else None, choose_device(self.device)
        if scan is None:
            fitted = pipeline.from_labels(
                volume, own or load_template(), thin_wall_mm=self.thin_wall_mm, progress=progress
            )
        else:
            model = load_model(Path(self.model or WHOLE_HEART_MODEL)).to(device)
            fitted = pipeline.from_scan(
                scan,
                model,
                load_template(),
                refine=self.refine,
                own_template=own,
                thin_wall_mm=self.thin_wall_mm,
                progress=progress,
            )
        header = report_header("whole-heart", source)
        fitted = replace(fitted, result=replace(fitted.result, report=header | fitted.result.report))
        if self.out is not None:
            progress("Writing the results", 0.85)
            outputs.write_result(Path(self.out), fitted, volume, has_own_template=own is not None)
        progress("Done", 1.0)
        return fitted.result

    def _check(self, source: Path) -> None:
        if self.modality not in (None, "ct", "mr"):
            raise Refusal(f"'{self.modality}' is not a modality.", "Choose 'ct' or 'mr', or leave it out.")
        if self.labels is not None and not self.refine:
            raise Refusal("A label map is meshed by the fit alone, with no network.", "Leave out --no-refine.")
        if self.thin_wall_mm is not None and not THIN_WALL_RANGE_MM[0] <= self.thin_wall_mm <= THIN_WALL_RANGE_MM[1]:
            raise Refusal(
                f"Thin walls of {self.thin_wall_mm:g} mm are out of range.",
                "Choose from {:g} to {:g} mm.".format(*THIN_WALL_RANGE_MM),
            )
        if self.out is not None:
            check_replaceable(Path(self.out), FILES, [source], self.overwrite)

    def _read(self, source: Path) -> "tuple[Volume, Scan | None]":
        from heartmesh.formats.images import read_volume
        from heartmesh.formats.labels import read_labels
        from heartmesh.wholeheart.scans import working_copy

        if self.labels is not None:
            return read_labels(source, self.labels), None
        volume = read_volume(source)
        return volume, working_copy(volume, self.modality)


def mesh_whole_heart(
    input: PathLike,
    out: PathLike | None = None,
    *,
    modality: str | None = None,
    labels: PathLike | None = None,
    model: PathLike | None = None,
    template: PathLike | None = None,
    device: str = "auto",
    refine: bool = True,
    thin_wall_mm: float | None = None,
    overwrite: bool = False,
    progress: Progress = silent,
) -> WholeHeart:
    """Turn a CT or MR scan, or a label map, into a whole-heart mesh and a thick-wall left ventricle.

    Args:
        input: A NIfTI, NRRD or MHA file or a DICOM folder. With `labels`, a label map or a folder of masks.
        out: The folder for the result files. Without it nothing is written.
        modality: "ct" or "mr". By default it is inferred.
        labels: Says that the input is a label map, and how it is numbered: "heartmesh", "mmwhs",
            "totalsegmentator", "hvsmr" or a JSON file.
        model: A model file in place of the shipped one.
        template: A template in place of the shipped one.
        device: "auto", "cpu", "cuda" or "cuda:N".
        refine: False delivers what the linear and flow stages alone give.
        thin_wall_mm: The thickness of the LV wall's inlet and outlet tubes. By default 2, and less in a child.
        overwrite: Allows replacing files in `out` that are edited, or that came from another input.
        progress: Called with each stage's name and the fraction done.

    Raises:
        Refusal: The input cannot give a trustworthy mesh. Nothing has been written.

    Example:
        >>> heart = mesh_whole_heart("scan.nii.gz", "result")  # doctest: +SKIP
        >>> heart.volumes_ml["lv"], heart.lv_wall.faces.shape  # doctest: +SKIP
    """
    out, labels, model, template = map(text_path, (out, labels, model, template))
    modality = modality.lower() if modality else None
    job = WholeHeartJob(
        os.fspath(input), out, modality, labels, model, template, device, refine, overwrite, thin_wall_mm
    )
    return job.run(progress)
