"""The command line. Each command imports what it needs only when it runs, so that `--help` is quick."""

import argparse
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import heartmesh
from heartmesh.core.errors import Refusal

_SCHEMES = "heartmesh|mmwhs|totalsegmentator|hvsmr|MAP.json"
_DEVICE = "auto (default), cpu, cuda or cuda:N"


def main(arguments: Sequence[str] | None = None) -> int:
    options = vars(_parser().parse_args(arguments))
    try:
        options.pop("run")(**options)
    except Refusal as refusal:
        print(f"heartmesh: {refusal.cause}\n{refusal.remedy}", file=sys.stderr)
        return 2
    except OSError as error:
        print(f"heartmesh: {error}\nCheck the path, its permissions and the free disk space.", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("heartmesh: stopped.", file=sys.stderr)
        return 130
    return 0


def _progress(stage: str, fraction: float) -> None:
    print(f"[{fraction:4.0%}] {stage}", file=sys.stderr, flush=True)


def _summarise(result: "heartmesh.WholeHeart", out: Path) -> None:
    from heartmesh.wholeheart.report import guessed_parts

    for name, volume_ml in result.volumes_ml.items():
        print(f"{name:<18}{volume_ml:7.1f} ml")
    print(*guessed_parts(result), f"Report: {out / 'report.html'}", sep="\n")


def _whole_heart(out: Path, **options: Any) -> None:
    _summarise(heartmesh.mesh_whole_heart(out=out, progress=_progress, **options), out)


def _demo(out: Path) -> None:
    from heartmesh.jobs.demo import run_demo

    _summarise(run_demo(out, _progress), out / "whole-heart")


def _template(**options: Any) -> None:
    from heartmesh.jobs.template import make_template

    print(f"Template: {make_template(progress=_progress, **options)}")


def _prepare_whole_heart(out: Path, **options: Any) -> None:
    from heartmesh.wholeheart.prepare import prepare_whole_heart

    print(f"Wrote {prepare_whole_heart(pack=out, progress=_progress, **options)} cases to {out}")


def _train_whole_heart(minutes: float | None, steps: int | None, **options: Any) -> None:
    from heartmesh.core.resources import PAPER_RECIPE, WHOLE_HEART_MODEL
    from heartmesh.training.phases import Budget
    from heartmesh.wholeheart.train import train_whole_heart

    for option, name, path in (("model", "shipped", WHOLE_HEART_MODEL), ("recipe", "paper", PAPER_RECIPE)):
        if options[option] == Path(name):
            options[option] = path
    budget = Budget(minutes or (None if steps else 60), steps)
    print(f"Model: {train_whole_heart(budget=budget, progress=_progress, **options)}")


def _positive(kind: type[float]) -> Callable[[str], float]:
    def positive_number(text: str) -> float:
        if not 0 < kind(text) < float("inf"):
            raise ValueError
        return kind(text)

    return positive_number


def _command(commands: Any, name: str, run: Callable[..., None], summary: str) -> Callable[..., object]:
    """Adds a command, and returns the function that adds its arguments."""
    parser = commands.add_parser(name, help=summary, description=summary)
    parser.set_defaults(run=run)
    return parser.add_argument


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="heartmesh", description=heartmesh.__doc__)
    parser.add_argument("--version", action="version", version=heartmesh.__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    add = _command(commands, "demo", _demo, "mesh a built-in synthetic scan")
    add("--out", type=Path, default=Path("heartmesh-demo"), metavar="DIR", help="default: %(default)s")

    add = _command(commands, "whole-heart", _whole_heart, "a CT or MR scan, or a label map, to a whole-heart mesh")
    add("input", type=Path, metavar="INPUT", help="a NIfTI, NRRD or MHA file, a DICOM folder or a folder of masks")
    add("--out", type=Path, required=True, metavar="DIR")
    add("--modality", type=str.lower, choices=("ct", "mr"), help="default: inferred")
    add("--labels", metavar=_SCHEMES, help="the input is a label map with this numbering")
    add("--model", type=Path, metavar="FILE", help="in place of the shipped model")
    add("--template", type=Path, metavar="FILE", help="in place of the shipped template")
    add("--device", default="auto", help=_DEVICE)
    add("--no-refine", dest="refine", action="store_false", help="deliver what the networks alone give")
    add("--overwrite", action="store_true", help="replace results that are edited or came from another input")

    add = _command(commands, "template", _template, "build a template and its thick-wall LV from a label map")
    add("source", type=Path, metavar="LABELMAP")
    add("--landmarks", type=Path, required=True, metavar="JSON")
    add("--out", type=Path, required=True, metavar="DIR")
    add("--labels", default="heartmesh", metavar=_SCHEMES)
    add("--recipe", type=Path, metavar="TOML")
    add("--overwrite", action="store_true")

    prepare = commands.add_parser("prepare", help="make a training pack").add_subparsers(required=True, metavar="JOB")
    add = _command(prepare, "whole-heart", _prepare_whole_heart, "add scans or label maps to a whole-heart pack")
    add("folder", type=Path, metavar="FOLDER", help="NAME_image and NAME_label files, or either alone")
    add("--out", type=Path, required=True, metavar="PACK")
    add("--labels", metavar=_SCHEMES)
    add("--chests", type=Path, metavar="FOLDER", help="chest label maps to fit the hearts into, for painting")
    add("--per-heart", type=_positive(int), default=4, metavar="N", help="chests for each heart (default: 4)")
    add("--hold-out", type=int, default=0, metavar="N", help="keep the first N hearts for validation")
    add("--model", type=Path, metavar="FILE", help="supplies missing labels (default: the shipped model)")

    train = commands.add_parser("train", help="train on a pack").add_subparsers(required=True, metavar="JOB")
    add = _command(train, "whole-heart", _train_whole_heart, "train a whole-heart model; repeat the command to resume")
    add("pack", type=Path, metavar="PACK")
    add("--out", type=Path, required=True, metavar="DIR")
    add("--minutes", type=_positive(float), help="the time box (default: 60, unless --steps is given)")
    add("--steps", type=_positive(int))
    add("--model", type=Path, metavar="FILE|shipped", help="start from these weights, not from scratch")
    add("--recipe", type=Path, metavar="TOML|paper", help="default: the model's own, or the shipped model's")
    add("--phase", help="train only this phase of the recipe")
    add("--seed", type=int, default=0)
    add("--device", default="auto", help=_DEVICE)
    return parser
