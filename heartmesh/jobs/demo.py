"""The demo: a built-in synthetic scan through the real job."""

from pathlib import Path
from tempfile import TemporaryDirectory

from heartmesh.core.heart import WholeHeart
from heartmesh.core.progress import Progress, silent
from heartmesh.jobs.whole_heart import mesh_whole_heart


def run_demo(out: Path, progress: Progress = silent) -> WholeHeart:
    """Writes `synthetic-ct.nii.gz` and the folder `whole-heart` into `out`."""
    from heartmesh.formats.images import write_volume
    from heartmesh.wholeheart.phantom import phantom
    from heartmesh.wholeheart.template import load_template

    progress("Painting a synthetic CT", 0.0)
    sample = out / "synthetic-ct.nii.gz"
    if not sample.exists():
        out.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=out) as scratch:
            write_volume(Path(scratch, sample.name), phantom(load_template())[0])
            Path(scratch, sample.name).replace(sample)
    return mesh_whole_heart(sample, out / "whole-heart", progress=progress)
