"""Result folders. Files appear only when all are written, and nobody's other work is replaced unasked."""

import hashlib
import json
import os
import shutil
import tempfile
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from heartmesh.core.errors import Refusal

REPORT = "report.json"
PUBLISHING = threading.Lock()
"""Held while a result takes an earlier one's place, which a process that is asked to end must not cut short."""


def describe_input(*paths: Path) -> dict[str, str]:
    """A name, and an ID that tells one input from another without recording where it is kept."""
    resolved = [path.resolve() for path in paths]
    name = resolved[0].name + (f" and {len(paths) - 1} more" if len(paths) > 1 else "")
    return {"name": name, "id": hashlib.sha256(b"\0".join(sorted(map(bytes, resolved)))).hexdigest()[:16]}


def check_replaceable(out: Path, names: Sequence[str], sources: Sequence[Path], overwrite: bool) -> None:
    """Refuse if writing `names` into `out` would destroy anything but an untouched result from the same input."""
    if blocking := next((path for path in (out, *out.parents) if path.exists() and not path.is_dir()), None):
        raise Refusal(f"{blocking} is a file.", "Give a folder for the results.")
    earlier_id, digests = _earlier_result(out)
    existing = [name for name in dict.fromkeys((*names, *digests, REPORT)) if (out / name).exists()]
    if own := {(out / name).resolve() for name in existing} & {source.resolve() for source in sources}:
        raise Refusal(f"The results would replace their own input, {min(own)}.", "Choose another output folder.")
    if overwrite or not existing:
        return
    remedy = "Choose another output folder, or pass --overwrite."
    if earlier_id is None:
        raise Refusal(f"{out / existing[0]} is not part of a heartmesh result.", remedy)
    if earlier_id != describe_input(*sources)["id"]:
        raise Refusal(f"{out} holds the result of another input.", remedy)
    for name in existing:
        if name != REPORT and digests.get(name) != _digest(out / name):
            raise Refusal(f"{out / name} has been changed since heartmesh wrote it.", remedy)


def _earlier_result(out: Path) -> tuple[str | None, dict[str, str]]:
    """The input ID and the files of the result in `out`. A report cannot claim files outside its folder."""
    try:
        report = json.loads((out / REPORT).read_bytes())
        files = {
            name: digest for name, digest in report["files"].items() if out.resolve() in (out / name).resolve().parents
        }
        return report["input"]["id"], files
    except (OSError, ValueError, KeyError, TypeError, AttributeError):
        return None, {}


@contextmanager
def staged(out: Path, report: dict[str, Any]) -> Iterator[Path]:
    """A scratch folder whose files move into `out` if the block succeeds, with `report` and their digests last.

    They take the place of an earlier result there, all of whose files go.
    """
    is_new = not out.exists()
    out.mkdir(parents=True, exist_ok=True)
    scratch = Path(tempfile.mkdtemp(prefix=f".partial-{os.getpid()}-", dir=out))
    try:
        yield scratch
        names = sorted(file.relative_to(scratch).as_posix() for file in scratch.rglob("*") if file.is_file())
        text = json.dumps({**report, "files": {name: _digest(scratch / name) for name in names}}, indent=2)
        (scratch / REPORT).write_text(text + "\n", encoding="utf-8")
        stale = [out / name for name in _earlier_result(out)[1] if name not in names]
        with PUBLISHING:
            for name in (*names, REPORT):
                (out / name).parent.mkdir(parents=True, exist_ok=True)
                (scratch / name).replace(out / name)
            for file in stale:
                file.unlink(missing_ok=True)
                with suppress(OSError):  # stops at the first folder that still holds something
                    os.removedirs(file.parent)
    finally:
        shutil.rmtree(scratch)
        if is_new and not any(out.iterdir()):
            out.rmdir()


def discard_staged(out: Path, pid: int) -> None:
    """Remove the scratch folders that the process `pid` had in `out` when it ended."""
    for scratch in out.glob(f".partial-{pid}-*"):
        shutil.rmtree(scratch, ignore_errors=True)


def _digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()
