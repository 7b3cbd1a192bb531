"""The built-in synthetic samples, and the demo that runs the real jobs on them."""

from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from heartmesh.core.heart import WholeHeart
from heartmesh.core.progress import Progress, silent
from heartmesh.core.resources import BIVENTRICLE_MODEL
from heartmesh.core.ventricles import Biventricle
from heartmesh.core.volume import Volume
from heartmesh.jobs.biventricle import mesh_biventricle
from heartmesh.jobs.whole_heart import mesh_whole_heart

_FRAMES = 8


@dataclass(frozen=True)
class SampleJob:
    """Writes a job's sample into the folder `out`, for `read` to take up in a process without torch."""

    job: str
    out: str

    def run(self, progress: Progress = silent) -> None:
        for number, (name, volume) in enumerate(samples(self.job, progress).items()):
            np.savez(Path(self.out, f"{number} {name}.npz"), array=volume.array, affine=volume.affine)

    def read(self) -> dict[str, Volume]:
        return {file.stem.split()[1]: Volume(**np.load(file)) for file in sorted(Path(self.out).glob("*.npz"))}


def samples(job: str, progress: Progress) -> dict[str, Volume]:
    """A CT, or the label images of a cine study, by name."""
    if job == "whole-heart":
        from heartmesh.wholeheart.phantom import phantom
        from heartmesh.wholeheart.template import load_template

        progress("Painting a synthetic CT", 0.0)
        return {"ct": phantom(load_template())[0]}
    from heartmesh.biventricle import phantom as cine
    from heartmesh.biventricle.model import kept_model

    progress("Cutting a synthetic cine study", 0.0)
    return cine.phantom(kept_model(BIVENTRICLE_MODEL).shape, _FRAMES).views


def demo_whole_heart(out: Path, progress: Progress = silent) -> WholeHeart:
    """Writes a synthetic CT into `out/samples`, and its result into `out/whole-heart`."""
    scan = _saved(out, "ct", samples("whole-heart", progress)["ct"])
    return mesh_whole_heart(scan, out / "whole-heart", progress=progress)


def demo_biventricle(out: Path, progress: Progress = silent) -> Biventricle:
    """Writes a synthetic cine study into `out/samples`, and its result into `out/biventricle`."""
    views = [_saved(out, *view) for view in samples("biventricle", progress).items()]
    return mesh_biventricle(views, out / "biventricle", progress=progress)


def _saved(out: Path, name: str, volume: Volume) -> Path:
    """A file that is already there stays, since its user may have edited it."""
    from heartmesh.formats.images import write_volume

    path = out / "samples" / f"synthetic-{name}.nii.gz"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=path.parent) as scratch:
            write_volume(Path(scratch, path.name), volume)
            Path(scratch, path.name).replace(path)
    return path
