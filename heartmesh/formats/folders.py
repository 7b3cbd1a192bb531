"""Result folders. A result appears whole or not at all, and nobody's other work is replaced unasked."""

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

REPORT, REPORT_VERSION = "report.json", 1
PUBLISHING = threading.Lock()
"""Held while a result takes an earlier one's place, which a process that is asked to end must not cut short."""
ELSEWHERE = "Choose another output folder, or pass --overwrite."
_READY, _EARLIER = ".ready", ".earlier.json"


def describe_input(*paths: Path) -> dict[str, str]:
    """A name, and an ID that tells one input from another without recording where it is kept."""
    resolved = [path.resolve() for path in paths]
    name = resolved[0].name + (f" and {len(paths) - 1} more" if len(paths) > 1 else "")
    return {"name": name, "id": hashlib.sha256(b"\0".join(sorted(map(bytes, resolved)))).hexdigest()[:16]}


def parse_report(data: bytes, source: object) -> dict[str, Any]:
    try:
        report: dict[str, Any] = json.loads(data)
        is_newer = report["format_version"] > REPORT_VERSION
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise Refusal(f"The {REPORT} of {source} is damaged, or not heartmesh's.", "Run the job again.") from error
    if is_newer:
        raise Refusal(f"{source} was written by a newer heartmesh.", "Upgrade heartmesh to read it.")
    return report


def read_report(out: Path) -> dict[str, Any]:
    with PUBLISHING:
        _publish(out)
    if not (out / REPORT).is_file():
        raise Refusal(f"{out} is not a result folder: it has no {REPORT}.", "Give a folder that heartmesh wrote.")
    return parse_report((out / REPORT).read_bytes(), out)


def check_replaceable(out: Path, names: Sequence[str], sources: Sequence[Path], overwrite: bool) -> None:
    """Refuse if writing `names` into `out` would destroy anything but an untouched result from the same input."""
    if blocking := next((path for path in (out, *out.parents) if path.exists() and not path.is_dir()), None):
        raise Refusal(f"{blocking} is a file.", "Give a folder for the results.")
    with PUBLISHING:
        _publish(out)
    earlier_id, digests = _claims(out / REPORT, out)
    existing = [name for name in dict.fromkeys((*names, *digests, REPORT)) if (out / name).exists()]
    if own := {(out / name).resolve() for name in existing} & {source.resolve() for source in sources}:
        raise Refusal(f"The results would replace their own input, {min(own)}.", "Choose another output folder.")
    if folder := next((out / name for name in existing if (out / name).is_dir()), None):
        raise Refusal(f"The folder {folder} is in the way.", "Move it, or choose another output folder.")
    if overwrite or not existing:
        return
    if earlier_id is None:
        raise Refusal(f"{out / existing[0]} is not part of a heartmesh result.", ELSEWHERE)
    if earlier_id != describe_input(*sources)["id"]:
        raise Refusal(f"{out} holds the result of another input.", ELSEWHERE)
    read_report(out)
    for name in existing:
        if name != REPORT and digests.get(name) != digest(out / name):
            raise Refusal(f"{out / name} has been changed since heartmesh wrote it.", ELSEWHERE)


def _claims(report_file: Path, out: Path) -> tuple[str | None, dict[str, str]]:
    """A report's input ID and files. It cannot claim files outside `out`."""
    try:
        report, root = json.loads(report_file.read_bytes()), out.resolve()
        files = {name: value for name, value in report["files"].items() if root in (out / name).resolve().parents}
        return report.get("input", {}).get("id"), files
    except (OSError, ValueError, KeyError, TypeError, AttributeError, RecursionError):
        return None, {}


@contextmanager
def staged(out: Path, report: dict[str, Any]) -> Iterator[Path]:
    """A scratch folder whose files move into `out` if the block succeeds, with `report` and their digests last.

    They take the place of an earlier result there, all of whose files go, as does what a killed run has left.
    """
    is_new = not out.exists()
    out.mkdir(parents=True, exist_ok=True)
    discard_staged(out)
    scratch = Path(tempfile.mkdtemp(prefix=f".partial-{os.getpid()}-", dir=out))
    try:
        (scratch / REPORT).touch()  # it is gone at the end if another run has discarded this one meanwhile
        yield scratch
        files = {file.relative_to(scratch).as_posix(): file for file in sorted(scratch.rglob("*")) if file.is_file()}
        digests = {name: digest(file) for name, file in files.items() if name != REPORT}
        with (scratch / REPORT).open("r+", encoding="utf-8") as text:
            print(json.dumps({"format_version": REPORT_VERSION, **report, "files": digests}, indent=2), file=text)
        for file in files.values():
            flush(file)
        for folder in {(out / name).parent for name in files}:
            folder.mkdir(parents=True, exist_ok=True)
        with PUBLISHING:
            try:
                _publish(out)
                scratch.rename(out / _READY)
                _publish(out)
            finally:
                _publish(out)  # Ctrl-C waits for this
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
        if is_new and not any(out.iterdir()):
            out.rmdir()


def _publish(out: Path) -> None:
    """Move a finished result in, if one waits. Should the process be killed here, the next to look completes it."""
    if not (ready := out / _READY).is_dir():
        return
    if (ready / REPORT).exists():
        with suppress(FileNotFoundError):  # while it holds files of two results, the folder has no report
            (out / REPORT).replace(ready / _EARLIER)
        names = _claims(ready / REPORT, out)[1]
        _remove(out, [name for name in _claims(ready / _EARLIER, out)[1] if name not in names])
        for name in (*names, REPORT):
            if (ready / name).exists():
                (out / name).parent.mkdir(parents=True, exist_ok=True)
                (ready / name).replace(out / name)
    shutil.rmtree(ready)


def remove_result(out: Path) -> None:
    """Remove the files that heartmesh wrote there, and the folder if that empties it."""
    if names := list(_claims(out / REPORT, out)[1]):
        _remove(out, [REPORT, *names])


def _remove(out: Path, names: Sequence[str]) -> None:
    for name in names:
        (out / name).unlink(missing_ok=True)
        with suppress(OSError):  # stops at the first folder that still holds something
            for folder in Path(name).parents:
                (out / folder).rmdir()


def discard_staged(out: Path, pid: int | str = "[0-9]*") -> None:
    """Remove the scratch folders that the process `pid`, or any, had in `out` when it ended."""
    for scratch in out.glob(f".partial-{pid}-*"):
        with suppress(OSError):
            (scratch / REPORT).unlink()
        shutil.rmtree(scratch, ignore_errors=True)


def digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def flush(path: Path) -> None:
    """To the disk, or a power cut after its renaming could leave an empty file in a good one's place."""
    with path.open("r+b") as file:
        os.fsync(file.fileno())
