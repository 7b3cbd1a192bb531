"""Scoring a whole-heart model on a folder of labelled scans. `heartmesh evaluate whole-heart --help` has the fields."""

from dataclasses import dataclass
from pathlib import Path

from heartmesh.core.errors import Refusal
from heartmesh.core.progress import Progress, silent
from heartmesh.core.resources import WHOLE_HEART_MODEL
from heartmesh.formats.folders import check_replaceable, staged
from heartmesh.jobs.common import report_header


@dataclass(frozen=True)
class EvaluateWholeHeartJob:
    folder: str
    out: str | None = None
    labels: str | None = None
    model: str | None = None
    device: str = "auto"
    refine: bool = True
    overwrite: bool = False

    def run(self, progress: Progress = silent) -> str:
        """Returns the table as text."""
        from heartmesh.formats.datasets import list_cases, with_schemes
        from heartmesh.training.devices import choose_device
        from heartmesh.wholeheart import evaluate
        from heartmesh.wholeheart.model import load_model
        from heartmesh.wholeheart.template import load_template

        folder, path = Path(self.folder), Path(self.model or WHOLE_HEART_MODEL)
        entries = with_schemes(list_cases(folder, labelled=False), self.labels)
        if not (pairs := [entry for entry in entries if entry.image and entry.labels]):
            raise Refusal(f"{folder} holds no scan with a label map.", "docs/training.md has the layouts.")
        if self.out is not None:
            check_replaceable(Path(self.out), ["scores.csv", "report.html"], [folder, path], self.overwrite)
        model = load_model(path).to(choose_device(self.device))
        rows, refused = evaluate.evaluate(pairs, model, load_template(), refine=self.refine, progress=progress)
        if not rows:
            raise Refusal("Every case was refused. {}: {}".format(*next(iter(refused.items()))), "Check that case.")
        if self.out is not None:
            report = report_header("evaluation", folder, path) | {"refined": self.refine, "refused": refused}
            with staged(Path(self.out), report) as scratch:
                evaluate.write_scores(scratch, folder.resolve().name, rows, refused)
        lines = [f"{first:<17}" + "".join(f"{cell:>22}" for cell in cells) for first, *cells in evaluate.table(rows)]
        lines.append(f"Scored {len(pairs) - len(refused)} of {len(entries)} cases.")
        return "\n".join([*lines, *(f"Refused {name}: {cause}" for name, cause in refused.items())])
