"""Result folders. Files appear only when all are written, and nobody's other work is replaced unasked."""

import hashlib
import json
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from heartmesh.core.errors import Refusal

REPORT = "report.json"


def source_id(path: Path) -> str:
    """Tells one input from another without recording where it is kept."""
    return hashlib.sha256(bytes(path.resolve())).hexdigest()[:16]


def check_replaceable(out: Path, names: list[str], source: Path, overwrite: bool) -> None:
    """Refuse if writing `names` into `out` would destroy anything but an untouched result from the same input."""
    if blocking := next((path for path in (out, *out.parents) if path.exists() and not path.is_dir()), None):
        raise Refusal(f"{blocking} is a file.", "Give a folder for the results.")
    existing = [name for name in (*names, REPORT) if (out / name).exists()]
    if any((out / name).resolve() == source.resolve() for name in existing):
        raise Refusal(f"The results would replace their own input, {source}.", "Choose another output folder.")
    if overwrite or not existing:
        return
    remedy = "Choose another output folder, or pass --overwrite."
    try:
        report = json.loads((out / REPORT).read_bytes())
        same_input, digests = report["input"]["id"] == source_id(source), dict(report["files"])
    except (OSError, ValueError, KeyError, TypeError):
        raise Refusal(f"{out / existing[0]} is not part of a heartmesh result.", remedy) from None
    if not same_input:
        raise Refusal(f"{out} holds the result of another input.", remedy)
    for name in existing:
        if name != REPORT and digests.get(name) != _digest(out / name):
            raise Refusal(f"{out / name} has been changed since heartmesh wrote it.", remedy)


@contextmanager
def staged(out: Path, report: dict[str, Any]) -> Iterator[Path]:
    """A scratch folder whose files move into `out` if the block succeeds, with `report` and their digests last."""
    is_new = not out.exists()
    out.mkdir(parents=True, exist_ok=True)
    scratch = Path(tempfile.mkdtemp(prefix=".partial-", dir=out))
    try:
        yield scratch
        names = sorted(file.relative_to(scratch).as_posix() for file in scratch.rglob("*") if file.is_file())
        text = json.dumps({**report, "files": {name: _digest(scratch / name) for name in names}}, indent=2)
        (scratch / REPORT).write_text(text + "\n", encoding="utf-8")
        for name in (*names, REPORT):
            (out / name).parent.mkdir(exist_ok=True)
            (scratch / name).replace(out / name)
    finally:
        shutil.rmtree(scratch)
        if is_new and not any(out.iterdir()):
            out.rmdir()


def _digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()
