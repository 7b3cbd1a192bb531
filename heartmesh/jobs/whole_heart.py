"""The whole-heart job, which the command line, Python and Slicer all run."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from heartmesh.core import anatomy
from heartmesh.core.errors import Refusal
from heartmesh.core.heart import WholeHeart
from heartmesh.core.progress import Progress, silent
from heartmesh.core.resources import WHOLE_HEART_MODEL
from heartmesh.core.ventricles import frame_folders
from heartmesh.core.volume import Volume
from heartmesh.formats.folders import check_replaceable
from heartmesh.jobs.common import PathLike, pages, report_header, text_path, text_paths

if TYPE_CHECKING:
    from heartmesh.wholeheart.scans import Scan

THIN_WALL_RANGE_MM = (0.5, 4.0)
FILES = [
    "heart.vtp",
    "lv_wall.vtp",
    *(f"surfaces/{name}.vtp" for name in anatomy.STRUCTURES),
    "labels.nii.gz",
    "state.safetensors",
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

    frames: Sequence[str] = ()
    """Further phases of a series that has one file for each."""
    series: str | None = None
    batch_key: str | None = None
    """For a case of a batch: what tells a later run that this result is up to date."""

    def run(self, progress: Progress = silent) -> WholeHeart:
        sources = [Path(each) for each in (self.input, *self.frames)]
        self.check()
        progress("Reading the input", 0.0)
        readers = self._open(sources)
        if self.out is not None:
            names = [folder + name for folder in frame_folders(len(readers)) for name in FILES]
            check_replaceable(Path(self.out), [*names, *pages(self.batch_key)], sources, self.overwrite)
        with ThreadPoolExecutor(1) as pool:
            reading = pool.submit(self._read, readers)
            # Importing torch takes as long as reading a large scan, so the two overlap.
            from heartmesh.training.devices import choose_device
            from heartmesh.wholeheart import outputs, pipeline
            from heartmesh.wholeheart.model import kept_model
            from heartmesh.wholeheart.series import series_report
            from heartmesh.wholeheart.template import load_template

            volume, phases = reading.result()
        own, device = load_template(Path(self.template)) if self.template else None, choose_device(self.device)
        fitted = pipeline.from_phases(
            phases,
            None if self.labels else kept_model(Path(self.model or WHOLE_HEART_MODEL)).to(device),
            load_template(),
            refine=self.refine,
            own_template=own,
            thin_wall_mm=self.thin_wall_mm,
            progress=progress,
        )
        frames = tuple(each.result for each in fitted) if len(fitted) > 1 else ()
        report = series_report([each.report for each in frames]) if frames else fitted[0].result.report
        header = report_header("whole-heart", *sources, batch_key=self.batch_key)
        result = replace(fitted[0].result, report=header | report, frames=frames)
        if self.out is not None:
            progress("Writing the results", 0.85)
            outputs.write_result(Path(self.out), result, fitted, volume, has_own_template=own is not None)
        progress("Done", 1.0)
        return result

    def check(self) -> None:
        if self.modality not in (None, "ct", "mr"):
            raise Refusal(f"'{self.modality}' is not a modality.", "Choose 'ct' or 'mr', or leave it out.")
        if self.labels is not None and not self.refine:
            raise Refusal("A label map is meshed by the fit alone, with no network.", "Leave out --no-refine.")
        if self.thin_wall_mm is not None and not THIN_WALL_RANGE_MM[0] <= self.thin_wall_mm <= THIN_WALL_RANGE_MM[1]:
            raise Refusal(
                f"Thin walls of {self.thin_wall_mm:g} mm are out of range.",
                "Choose from {:g} to {:g} mm.".format(*THIN_WALL_RANGE_MM),
            )

    def _open(self, sources: list[Path]) -> list[Callable[[], Volume]]:
        """Reads only headers, so that a bad one is refused before torch is imported."""
        from heartmesh.formats.images import open_phases, open_series
        from heartmesh.formats.labels import open_labels

        open_one = partial(open_labels, scheme=self.labels) if self.labels else partial(open_phases, series=self.series)
        return open_series(sources, open_one)

    def _read(self, readers: list[Callable[[], Volume]]) -> "tuple[Volume, list[Callable[[], Scan | Volume]]]":
        """The first phase as it is stored, and a function that gives each phase ready for the pipeline."""
        from heartmesh.wholeheart.scans import Scan, working_copy

        volume = readers[0]()
        first = volume if self.labels else working_copy(volume, self.modality)

        def later(read: Callable[[], Volume]) -> Scan | Volume:
            phase = read()
            if not phase.grid.matches(volume.grid):
                raise Refusal("The phases are on different grids.", "Give the phases of one gated series.")
            return working_copy(phase, first.modality) if isinstance(first, Scan) else phase

        return volume, [lambda: first, *(partial(later, read) for read in readers[1:])]


def mesh_whole_heart(
    input: PathLike | None = None,
    out: PathLike | None = None,
    *,
    frames: Sequence[PathLike] = (),
    series: int | str | None = None,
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
            A file with a fourth axis is a gated series.
        out: The folder for the result files. Without it nothing is written.
        frames: In place of `input`, a gated series as one file for each phase, in order.
        series: Chooses in a DICOM folder: a series number, or a part of its description.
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
    if (input is None) == (not frames):
        raise Refusal("There is no input, or there are two.", "Give one scan, or the phases of a series with --frames.")
    first, *others = text_paths(frames or input)
    job = WholeHeartJob(first, out, modality, labels, model, template, device, refine, overwrite, thin_wall_mm, others)
    return replace(job, series=None if series is None else str(series)).run(progress)
