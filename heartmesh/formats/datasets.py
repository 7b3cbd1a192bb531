"""Folders of cases: which image goes with which label map."""

import re
from dataclasses import dataclass
from pathlib import Path

from heartmesh.core.errors import Refusal
from heartmesh.formats.images import image_stem


@dataclass(frozen=True)
class Entry:
    name: str
    image: Path | None
    labels: Path | None


def list_cases(folder: Path, *, labelled: bool) -> list[Entry]:
    """`NAME_image` goes with `NAME_label`. Any other file is a label map if `labelled`, and otherwise a scan."""
    if not folder.exists():
        raise Refusal(f"{folder} does not exist.", "Check the path.")
    found: dict[str, dict[str, Path]] = {}
    for file in sorted(folder.iterdir()) if folder.is_dir() else [folder]:
        if (stem := image_stem(file)) is not None and not stem.startswith("."):
            match = re.fullmatch(r"(.+)_(image|label)", stem, re.IGNORECASE)
            name, role = (match[1], match[2].lower()) if match else (stem, "label" if labelled else "image")
            if (other := found.setdefault(name, {}).setdefault(role, file)) != file:
                raise Refusal(f"{other.name} and {file.name} are both the {role} of '{name}'.", "Remove one of them.")
    if not found:
        raise Refusal(f"{folder} holds no NIfTI, NRRD or MHA files.", "Name them NAME_image and NAME_label.")
    return [Entry(name, files.get("image"), files.get("label")) for name, files in found.items()]
