"""What a file is, told without an imaging library."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

THUMBNAIL = "thumbnail.jpg"
SUFFIXES = {
    **dict.fromkeys((".nii.gz", ".nii"), "NiftiImageIO"),
    **dict.fromkeys((".seg.nrrd", ".nrrd", ".nhdr"), "NrrdImageIO"),
    **dict.fromkeys((".mha", ".mhd"), "MetaImageIO"),
}


def image_suffix(path: Path) -> str | None:
    return next((end for end in SUFFIXES if path.name.lower().endswith(end)), None)


def image_stem(path: Path) -> str | None:
    """The file's name without its image suffix, or None if it has none."""
    suffix = image_suffix(path)
    return None if suffix is None else path.name[: -len(suffix)]


def visible(folder: Path) -> list[Path]:
    """A folder's entries in order, less what systems and archivers add."""
    return sorted(each for each in folder.iterdir() if not each.name.startswith((".", "__MACOSX")))


def files_under(folder: Path) -> Iterator[Path]:
    """At any depth, and in order. A link is followed unless it leads back up."""
    for each in visible(folder):
        if each.is_file():
            yield each
        elif each.is_dir() and not any(map(each.samefile, each.parents)):
            yield from files_under(each)


def images_in(folder: Path) -> list[Path]:
    return [each for each in visible(folder) if image_stem(each) and not each.is_dir()]


def is_dicom(path: Path) -> bool:
    """By its content. Old exports have no preamble, and start with their first tag."""
    start = b""
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                start = file.read(132)
    return start[128:] == b"DICM" or start[:2] in (b"\x02\x00", b"\x08\x00")
