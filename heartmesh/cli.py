"""The command line: its arguments and exit codes."""

import argparse
import sys
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import heartmesh
from heartmesh import commands
from heartmesh.commands import Runner
from heartmesh.core.errors import Refusal
from heartmesh.jobs.failures import foreseen
from heartmesh.jobs.tuning import tune_process

_SCHEMES = "heartmesh|mmwhs|totalsegmentator|hvsmr|MAP.json"
_LAYOUTS = "NAME_image and NAME_label files, or a TotalSegmentator or nnU-Net data set"
_DEVICE = "auto (default), cpu, cuda or cuda:N"


def main(arguments: Sequence[str] | None = None, runner: Runner = lambda job, progress: job.run(progress)) -> int:
    """`runner` runs the jobs of `prepare` and `train`, which Slicer's scripts hand to their worker."""
    tune_process()
    options = vars(_parser(runner).parse_args(arguments))
    return _exit_code(lambda: options.pop("run")(**options))


def training_script(logic: Any, arguments: list[str]) -> int:
    """A Slicer module's Scripts/train.py, given the module's logic and what follows the script's name."""
    if "--install" in arguments and (code := _exit_code(logic.installRequirements)):
        return code
    words = [word for word in arguments if word not in ("--", "--install")]
    command = words.pop(0) if words[:1] == ["prepare"] else "train"
    return main([command, logic.JOB, *words], logic.run)


def _exit_code(action: Callable[[], object]) -> int:
    try:
        action()
    except Refusal as refusal:
        print(f"heartmesh: {refusal.cause}\n{refusal.remedy}", file=sys.stderr)
        return 2
    except Exception as error:
        if (known := foreseen(error)) is None:
            raise
        print("heartmesh: {}\n{}".format(*known), file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("heartmesh: stopped.", file=sys.stderr)
        return 130
    return 0


def _positive(kind: type[float]) -> Callable[[str], float]:
    def positive_number(text: str) -> float:
        if not 0 < kind(text) < float("inf"):
            raise ValueError
        return kind(text)

    return positive_number


def _command(parsers: Any, name: str, run: Callable[..., None], summary: str) -> Callable[..., object]:
    """Adds a command, and returns the function that adds its arguments."""
    parser = parsers.add_parser(name, help=summary, description=summary)
    parser.set_defaults(run=run)
    return parser.add_argument


def _add_job_options(add: Callable[..., object], out_help: str | None = None) -> None:
    add("--out", type=Path, required=out_help is None, metavar="DIR", help=out_help)
    add("--model", type=Path, metavar="FILE", help="in place of the shipped model")
    add("--device", default="auto", help=_DEVICE)
    add("--no-refine", dest="refine", action="store_false", help="deliver what the networks alone give")
    add("--overwrite", action="store_true", help="replace results that are edited or came from another input")


def _add_whole_heart_options(add: Callable[..., object]) -> None:
    add("--series", metavar="NUMBER|WORDS", help="in a DICOM folder: the series' number, or a part of its description")
    add("--modality", type=str.lower, choices=("ct", "mr"), help="default: inferred")
    add("--labels", metavar=_SCHEMES, help="the input is a label map with this numbering")
    add("--template", type=Path, metavar="FILE", help="in place of the shipped template")
    add("--thin-wall-mm", type=float, metavar="MM", help="of the LV wall's tubes (default: 2, and less in a child)")
    _add_job_options(add)


def _add_biventricle_options(add: Callable[..., object]) -> None:
    add(
        "--labels",
        action="append",
        default=[],
        metavar="lv=1,myocardium=2,rv=3|acdc|MAP.json",
        help="default: inferred",
    )
    add("--rv-wall-mm", type=float, default=3.0, metavar="MM", help="where no contour gives it (default: 3)")
    add("--ball-pivoting", action="store_true", help="also write the paper's mesh of the cloud (needs pymeshlab)")
    _add_job_options(add)


def _parser(runner: Runner) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="heartmesh", description=heartmesh.__doc__)
    parser.add_argument("--version", action="version", version=heartmesh.__version__)
    parsers = parser.add_subparsers(required=True, metavar="COMMAND")

    add = _command(parsers, "demo", commands.demo, "run both jobs on built-in synthetic samples")
    add("--out", type=Path, default=Path("heartmesh-demo"), metavar="DIR", help="default: %(default)s")

    add = _command(
        parsers, "whole-heart", commands.whole_heart, "a CT or MR scan, or a label map, to a whole-heart mesh"
    )
    add("input", type=Path, nargs="?", metavar="INPUT", help="a 3D or 4D image file, or a folder of DICOM or of masks")
    add("--frames", type=Path, nargs="+", default=[], metavar="FILE", help="a gated series, as one file a phase")
    _add_whole_heart_options(add)

    add = _command(parsers, "biventricle", commands.biventricle, "cine contours to a biventricular mesh for each frame")
    inputs = "label images, one a view or slice, or a guide-point folder"
    add("inputs", type=Path, nargs="*", metavar="INPUT", help=inputs)
    add("--frames", type=Path, nargs="+", action="append", default=[], metavar="FILE", help="a view, one file a frame")
    _add_biventricle_options(add)

    batch = parsers.add_parser("batch", help="either job over a folder of cases; repeat the command to resume")
    jobs = batch.add_subparsers(required=True, metavar="JOB")
    for job, add_options in (("whole-heart", _add_whole_heart_options), ("biventricle", _add_biventricle_options)):
        add = _command(jobs, job, partial(commands.batch, job), f"run `heartmesh {job}` on each case")
        add("folder", type=Path, metavar="FOLDER", help="holds an image file or a folder for each case")
        add("--cases", metavar="PATTERN", help="each match within FOLDER is a case, as in '*/ct.nii.gz'")
        add("--workers", type=_positive(int), metavar="N", help="processes on this machine (default: one a core)")
        add("--scheduler", metavar="ADDRESS", help="run on this Dask scheduler, given by its address or file")
        add_options(add)

    add = _command(parsers, "export", commands.export, "a result to tetrahedra, faces and fibres in a solver's layout")
    add("result", type=Path, metavar="RESULT", help="the folder that whole-heart or biventricle wrote")
    add("--solver", type=str.lower, required=True, metavar="svmultiphysics|opencarp|fenicsx|vtu|stl")
    add("--out", type=Path, required=True, metavar="DIR")
    add("--part", help="lv-wall (default), whole-heart, left-heart-blood or right-heart-blood; or biventricle")
    add("--edge-length", dest="edge_length_mm", type=float, metavar="MM", help="remesh at this size (needs tetgen)")
    angles = {"type": float, "nargs": 2, "metavar": ("ENDO", "EPI"), "default": argparse.SUPPRESS}
    add("--helix-degrees", help="the fibres' angles (default: 60 -60)", **angles)
    add("--sheet-degrees", help="the sheets' angles (default: -65 25)", **angles)
    for wall, adult_mm in (("rv", 3), ("atrial", 2), ("vessel", 2)):
        add(
            f"--{wall}-wall-mm",
            type=float,
            metavar="MM",
            help=f"for --part whole-heart (default: {adult_mm} in adults)",
        )
    add("--beat-s", type=float, default=1.0, metavar="S", help="the time that a sequence spans (default: 1)")
    add("--overwrite", action="store_true", help="replace files that are edited or came from another export")

    add = _command(parsers, "template", commands.template, "build a template and its thick-wall LV from a label map")
    add("source", type=Path, metavar="LABELMAP")
    add("--landmarks", type=Path, required=True, metavar="JSON")
    add("--out", type=Path, required=True, metavar="DIR")
    add("--labels", default="heartmesh", metavar=_SCHEMES)
    add("--recipe", type=Path, metavar="TOML")
    add("--overwrite", action="store_true")

    add = _command(parsers, "volume-templates", commands.volume_templates, "fill the shipped templates with tetrahedra")
    add("--out", type=Path, required=True, metavar="DIR")
    add("--overwrite", action="store_true")

    add = _command(parsers, "shape-model", commands.shape_model, "build a biventricular shape model from label maps")
    add("mean", type=Path, metavar="MEAN", help="the label map that gives the mesh, in the first folder's scheme")
    add("--hearts", nargs=2, action="append", required=True, metavar=("FOLDER", "SCHEME"), help="a family of hearts")
    add("--out", type=Path, required=True, metavar="FILE")
    add("--overwrite", action="store_true")

    prepare = parsers.add_parser("prepare", help="make a training pack").add_subparsers(required=True, metavar="JOB")
    add = _command(
        prepare, "whole-heart", partial(commands.prepare, runner, "whole-heart"), "add scans or label maps to a pack"
    )
    add("folder", type=Path, metavar="FOLDER", help=_LAYOUTS)
    add("--out", type=Path, required=True, metavar="PACK")
    add("--labels", metavar=_SCHEMES)
    add("--chests", type=Path, metavar="FOLDER", help="chest label maps to fit the hearts into, for painting")
    add("--per-heart", type=_positive(int), default=4, metavar="N", help="chests for each heart (default: 4)")
    add("--hold-out", type=int, default=0, metavar="N", help="keep the first N hearts for validation")
    add("--model", type=Path, metavar="FILE", help="supplies missing labels (default: the shipped model)")

    add = _command(
        prepare, "biventricle", partial(commands.prepare, runner, "biventricle"), "simulate cine studies into a pack"
    )
    add("--out", type=Path, required=True, metavar="PACK")
    add("--shapes", type=Path, metavar="FILE", help="from `heartmesh shape-model` (default: the shipped one)")
    add("--count", type=_positive(int), default=5000, metavar="N", help="default: %(default)s")
    add("--seed", type=int, default=0)
    add("--overwrite", action="store_true", help="replace another pack")

    add = _command(
        parsers, "train", partial(commands.train, runner), "train a model on a pack; repeat the command to resume"
    )
    add("job", choices=("whole-heart", "biventricle"))
    add("pack", type=Path, metavar="PACK", help=f"for the whole heart, also {_LAYOUTS}")
    add("--labels", metavar=_SCHEMES, help="for a folder that is not yet a pack")
    add("--out", type=Path, required=True, metavar="DIR")
    add("--minutes", type=_positive(float), help="the time box (default: 60, unless --steps is given)")
    add("--steps", type=_positive(int))
    add("--model", type=Path, metavar="FILE|shipped", help="start from these weights, not from scratch")
    add("--recipe", type=Path, metavar="TOML|paper", help="default: the model's own, or the shipped model's")
    add("--phase", help="train only this phase of the recipe")
    add("--batch", type=_positive(int), metavar="N", help="samples a step, over all processes (default: one each)")
    add("--seed", type=int, default=0)
    add("--device", default="auto", help=_DEVICE)

    evaluate = parsers.add_parser("evaluate", help="score a model").add_subparsers(required=True, metavar="JOB")
    add = _command(
        evaluate, "whole-heart", commands.evaluate_whole_heart, "the paper's tables, on scans with label maps"
    )
    add("folder", type=Path, metavar="FOLDER", help=_LAYOUTS)
    add("--labels", metavar=_SCHEMES)
    _add_job_options(add, out_help="for scores.csv and the plots")

    add = _command(evaluate, "biventricle", commands.evaluate_biventricle, "the network's error on simulated studies")
    add("--model", type=Path, metavar="FILE")
    add("--count", type=_positive(int), default=200, metavar="N", help="studies for each level (default: 200)")
    return parser
