"""A result's record: a text node that holds the files which Open report and Export need, so that scenes keep them."""

import base64
import io
import json
import zipfile
from pathlib import Path
from typing import Any

from heartmesh.core.errors import Refusal
from heartmesh.formats.folders import REPORT, parse_report
from heartmesh.scene.nodes import Node, is_a

JOB_ATTRIBUTE, OUTPUT_ROLE = "HeartMesh.Job", "HeartMesh.Output"
_KEPT = (REPORT, "report.html", "state.safetensors")


def pack(folder: Path) -> str:
    """A zip file in base64."""
    with zipfile.ZipFile(data := io.BytesIO(), "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name in (REPORT, *json.loads((folder / REPORT).read_bytes())["files"]):
            if Path(name).name in _KEPT:
                archive.write(folder / name, name)
    return base64.b64encode(data.getvalue()).decode()


def unpack(record: Node) -> zipfile.ZipFile:
    remedy = "Run the module again, and choose its new result."
    if not is_a(record, "Text") or not record.GetAttribute(JOB_ATTRIBUTE):
        raise Refusal("No result is chosen.", remedy)
    try:
        return zipfile.ZipFile(io.BytesIO(base64.b64decode(record.GetText() or "")))
    except (ValueError, zipfile.BadZipFile) as error:
        raise Refusal(f"'{record.GetName()}' has been changed, or was not saved with the scene.", remedy) from error


def report_of(record: Node) -> dict[str, Any]:
    return parse_report(unpack(record).read(REPORT), f"'{record.GetName()}'")


def outputs_of(record: Node) -> list[Node]:
    nodes = (record.GetNthNodeReference(OUTPUT_ROLE, n) for n in range(record.GetNumberOfNodeReferences(OUTPUT_ROLE)))
    return [node for node in nodes if node is not None]
