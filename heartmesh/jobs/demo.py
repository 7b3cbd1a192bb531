"""The demo: built-in synthetic samples through the real jobs."""

from pathlib import Path
from tempfile import TemporaryDirectory

from heartmesh.core.heart import WholeHeart
from heartmesh.core.progress import Progress, silent
from heartmesh.core.resources import BIVENTRICLE_MODEL
from heartmesh.core.ventricles import Biventricle
from heartmesh.core.volume import Volume
from heartmesh.formats.images import write_volume
from heartmesh.jobs.biventricle import mesh_biventricle
from heartmesh.jobs.whole_heart import mesh_whole_heart

_FRAMES = 8


def demo_whole_heart(out: Path, progress: Progress = silent) -> WholeHeart:
    """Writes a synthetic CT into `out/samples`, and its result into `out/whole-heart`."""
    from heartmesh.wholeheart.phantom import phantom
    from heartmesh.wholeheart.template import load_template

    progress("Painting a synthetic CT", 0.0)
    return mesh_whole_heart(_sample(out, "ct", phantom(load_template())[0]), out / "whole-heart", progress=progress)


def demo_biventricle(out: Path, progress: Progress = silent) -> Biventricle:
    """Writes a synthetic cine study into `out/samples`, and its result into `out/biventricle`."""
    from heartmesh.biventricle.model import kept_model
    from heartmesh.biventricle.phantom import phantom

    progress("Cutting a synthetic cine study", 0.0)
    views = phantom(kept_model(BIVENTRICLE_MODEL).shape, _FRAMES).views
    return mesh_biventricle([_sample(out, *view) for view in views.items()], out / "biventricle", progress=progress)


def _sample(out: Path, name: str, volume: Volume) -> Path:
    """A file that is already there stays, since its user may have edited it."""
    path = out / "samples" / f"synthetic-{name}.nii.gz"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=path.parent) as scratch:
            write_volume(Path(scratch, path.name), volume)
            Path(scratch, path.name).replace(path)
    return path
