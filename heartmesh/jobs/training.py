"""Preparing packs and training, as jobs. `heartmesh prepare --help` and `heartmesh train --help` explain the fields."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

from heartmesh.core import resources
from heartmesh.core.errors import Refusal
from heartmesh.core.progress import Progress, silent
from heartmesh.formats.folders import check_replaceable, staged
from heartmesh.jobs.common import report_header


def _path(text: str | None, **named: Path) -> Path | None:
    return None if text is None else named.get(str(text), Path(text))


@dataclass(frozen=True)
class PrepareWholeHeartJob:
    folder: str
    out: str
    labels: str | None = None
    chests: str | None = None
    per_heart: int = 4
    hold_out: int = 0
    model: str | None = None

    def run(self, progress: Progress = silent) -> int:
        """Returns the number of cases written."""
        from heartmesh.wholeheart.prepare import prepare_whole_heart

        return prepare_whole_heart(
            Path(self.folder),
            Path(self.out),
            labels=self.labels,
            chests=_path(self.chests),
            per_heart=self.per_heart,
            hold_out=self.hold_out,
            model=_path(self.model),
            progress=progress,
        )


@dataclass(frozen=True)
class PrepareBiventricleJob:
    out: str
    shapes: str | None = None
    count: int = 5000
    seed: int = 0
    overwrite: bool = False

    def run(self, progress: Progress = silent) -> int:
        """Returns the number of studies written."""
        from heartmesh.biventricle.model import load_model
        from heartmesh.biventricle.pack import FILES
        from heartmesh.biventricle.prepare import prepare_biventricle
        from heartmesh.biventricle.shapes import read_shapes

        source = Path(self.shapes or resources.BIVENTRICLE_MODEL)
        recipe = Path(source, f"{self.count} studies from seed {self.seed}")  # another count or seed is other work
        check_replaceable(Path(self.out), FILES, [source, recipe], self.overwrite)
        shapes = read_shapes(source) if self.shapes else load_model(source).shape.shapes
        with staged(Path(self.out), report_header("prepare biventricle", source, recipe)) as scratch:
            prepare_biventricle(scratch, shapes, self.count, self.seed, progress)
        return self.count


@dataclass(frozen=True)
class TrainJob:
    job: str
    pack: str
    out: str
    minutes: float | None = None
    steps: int | None = None
    model: str | None = None
    recipe: str | None = None
    phase: str | None = None
    seed: int = 0
    device: str = "auto"
    labels: str | None = None
    batch: int | None = None

    def run(self, progress: Progress = silent) -> Path:
        """Returns the model file."""
        from heartmesh.training.devices import choose_device
        from heartmesh.training.ranks import joined, rank

        if any(limit is not None and not limit > 0 for limit in (self.minutes, self.steps, self.batch)):
            raise Refusal("The budget or the batch is not positive.", "Give some minutes or steps to train for.")
        with joined(choose_device(self.device)) as device:
            return self._train(str(device), silent if rank() else progress)

    def _train(self, device: str, progress: Progress) -> Path:
        from heartmesh.training.phases import Budget

        pack = Path(self.pack)
        if self.job == "whole-heart":
            from heartmesh.wholeheart.train import train_whole_heart as train

            model = _path(self.model, shipped=resources.WHOLE_HEART_MODEL)
            recipe = _path(self.recipe, paper=resources.PAPER_RECIPE)
            if not (pack / "cases").is_dir():
                pack = self._prepared(progress)
        else:
            from heartmesh.biventricle.train import train_biventricle as train

            model, recipe = _path(self.model, shipped=resources.BIVENTRICLE_MODEL), _path(self.recipe)
        return train(
            pack,
            Path(self.out),
            Budget(self.minutes or (None if self.steps else 60), self.steps, self.batch),
            recipe=recipe,
            model=model,
            phase=self.phase,
            seed=self.seed,
            device=device,
            progress=progress,
        )

    def _prepared(self, progress: Progress) -> Path:
        """A folder of scans becomes a pack inside `out`, once."""
        from heartmesh.training.ranks import gathered, rank

        pack = Path(
            self.out, "pack-" + hashlib.sha256(repr((Path(self.pack).resolve(), self.labels)).encode()).hexdigest()[:8]
        )
        if rank() == 0 and not pack.is_dir():
            PrepareWholeHeartJob(self.pack, f"{pack}.partial", self.labels).run(progress)
            Path(f"{pack}.partial").rename(pack)
        gathered(None)  # the other ranks wait here
        return pack
