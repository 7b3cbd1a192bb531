"""Folders of cases: which image goes with which label map, in the MM-WHS, TotalSegmentator and nnU-Net layouts."""

import json
import re
from dataclasses import dataclass, replace
from pathlib import Path

from heartmesh.core.anatomy import STRUCTURES, structure_named
from heartmesh.core.errors import Refusal
from heartmesh.formats.names import image_stem, images_in


@dataclass(frozen=True)
class Entry:
    """`scheme` is how `labels` is numbered, where the layout says so."""

    name: str
    image: Path | None
    labels: Path | None
    scheme: str | None = None


def list_cases(folder: Path, *, labelled: bool) -> list[Entry]:
    """`NAME_image` goes with `NAME_label`. Any other file is a label map if `labelled`, and otherwise a scan."""
    if not folder.exists():
        raise Refusal(f"{folder} does not exist.", "Check the path.")
    if (folder / "dataset.json").is_file():
        entries = _nnunet(folder)
    else:
        subfolders = sorted(each for each in folder.iterdir() if each.is_dir()) if folder.is_dir() else []
        entries = [_totalsegmentator(each) for each in subfolders if (each / "segmentations").is_dir()]
        for each in (folder, *(each for each in subfolders if re.fullmatch(r"(ct|mr)_train\d*", each.name))):
            entries += _pairs(each, labelled)
    if not entries:
        raise Refusal(f"{folder} holds no NIfTI, NRRD or MHA files.", "docs/training.md has the layouts.")
    return entries


def with_schemes(entries: list[Entry], scheme: str | None) -> list[Entry]:
    """`scheme` overrides the layout's own, and every label map must end up with one."""
    entries = [replace(entry, scheme=scheme or entry.scheme) for entry in entries]
    if unknown := next((entry for entry in entries if entry.labels and not entry.scheme), None):
        raise Refusal(f"'{unknown.name}' has a label map.", "Say how it is numbered with --labels.")
    return entries


def _images(folder: Path) -> list[tuple[str, Path]]:
    files = images_in(folder) if folder.is_dir() else [folder] * folder.is_file()
    return [(stem, file) for file in files if (stem := image_stem(file)) and not stem.startswith(".")]


def _entries(files: list[tuple[str, str, Path]]) -> list[Entry]:
    """From each file's case and role."""
    found: dict[str, dict[str, Path]] = {}
    for name, role, file in files:
        if (other := found.setdefault(name, {}).setdefault(role, file)) != file:
            raise Refusal(f"{other.name} and {file.name} are both the {role} of '{name}'.", "Remove one of them.")
    return [Entry(name, each.get("image"), each.get("label")) for name, each in found.items()]


def _pairs(folder: Path, labelled: bool) -> list[Entry]:
    files = []
    for stem, file in _images(folder):
        match = re.fullmatch(r"(.+)_(image|label)", stem, re.IGNORECASE)
        files.append((match[1], match[2].lower(), file) if match else (stem, "label" if labelled else "image", file))
    is_mmwhs = re.compile(r"(ct|mr)_(train|test)_\d{4}").fullmatch
    return [replace(entry, scheme="mmwhs" if is_mmwhs(entry.name) else None) for entry in _entries(files)]


def _totalsegmentator(case: Path) -> Entry:
    image = next((file for stem, file in _images(case) if stem.lower() in ("ct", "mri")), None)
    return Entry(case.name, image, case / "segmentations", "totalsegmentator")


def _nnunet(folder: Path) -> list[Entry]:
    """Version 2 maps names to values, and version 1 and the Decathlon map values to names."""
    try:
        labels = json.loads((folder / "dataset.json").read_bytes())["labels"]
        pairs = [(b, a) if a.isdigit() else (a, b) for a, b in labels.items() if not isinstance(b, list)]
        values = [(structure_named(name), int(value)) for name, value in pairs]
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise Refusal(f"{folder / 'dataset.json'} has no table of labels ({error}).", "Repair it.") from error
    keys = {value: key for key, value in STRUCTURES.items()}
    scheme = ",".join(f"{keys[structure]}={value}" for structure, value in values if structure) or None
    files = [(stem, "label", file) for stem, file in _images(folder / "labelsTr")]
    names = {name for name, _, _ in files}
    for stem, file in _images(folder / "imagesTr"):
        files.append((stem if stem in names else re.sub(r"_\d{4}$", "", stem), "image", file))
    return [replace(entry, scheme=scheme) for entry in _entries(files)]
