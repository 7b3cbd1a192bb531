"""Preparing packs and training, as jobs. `heartmesh prepare --help` and `heartmesh train --help` explain the fields."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

from heartmesh.core import resources
from heartmesh.core.errors import Refusal
from heartmesh.core.progress import Progress, silent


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

    def run(self, progress: Progress = silent) -> int:
        """Returns the number of studies written."""
        from heartmesh.biventricle.model import load_model
        from heartmesh.biventricle.prepare import prepare_biventricle
        from heartmesh.biventricle.shapes import read_shapes

        shapes = read_shapes(Path(self.shapes)) if self.shapes else load_model(resources.BIVENTRICLE_MODEL).shape.shapes
        prepare_biventricle(Path(self.out), shapes, self.count, self.seed, progress)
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

    def run(self, progress: Progress = silent) -> Path:
        """Returns the model file."""
        from heartmesh.training.phases import Budget

        if any(limit is not None and not limit > 0 for limit in (self.minutes, self.steps)):
            raise Refusal("The budget is not positive.", "Give some minutes or steps to train for.")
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
            Budget(self.minutes or (None if self.steps else 60), self.steps),
            recipe=recipe,
            model=model,
            phase=self.phase,
            seed=self.seed,
            device=self.device,
            progress=progress,
        )

    def _prepared(self, progress: Progress) -> Path:
        """A folder of scans becomes a pack inside `out`, once."""
        pack = Path(
            self.out, "pack-" + hashlib.sha256(repr((Path(self.pack).resolve(), self.labels)).encode()).hexdigest()[:8]
        )
        if not pack.is_dir():
            PrepareWholeHeartJob(self.pack, f"{pack}.partial", self.labels).run(progress)
            Path(f"{pack}.partial").rename(pack)
        return pack
