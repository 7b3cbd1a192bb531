"""What DICOM headers say of each slice, in classic and in multi-frame files. Nothing here names the patient."""

import re
import warnings
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pydicom

from heartmesh.formats.names import is_dicom

# Whatever orders the phases of a beat, the most telling first.
_TIMES = (
    "NominalPercentageOfCardiacPhase",
    "NominalCardiacTriggerDelayTime",
    "TriggerTime",
    "TemporalPositionIndex",
    "TemporalPositionIdentifier",
)
_FIELDS = (
    *_TIMES,
    *("SeriesInstanceUID", "SOPInstanceUID", "SeriesNumber", "InstanceNumber", "AcquisitionNumber", "Modality"),
    *("ImagePositionPatient", "ImageOrientationPatient", "PixelSpacing", "Rows", "Columns", "NumberOfFrames"),
    *("ImageType", "FrameType", "EchoNumbers", "EffectiveEchoTime", "RescaleSlope", "RescaleIntercept"),
    *("SamplesPerPixel", "BitsAllocated", "SeriesDescription", "ScanOptions", "ImageComments"),
)
_PERSONAL = ("PatientName", "PatientID", "OtherPatientIDs", "OtherPatientNames", "PatientBirthDate", "AccessionNumber")
_GROUPS = ("SharedFunctionalGroupsSequence", "PerFrameFunctionalGroupsSequence")
_FIELD_TAGS = {int(pydicom.tag.Tag(name)): name for name in (*_FIELDS, *_PERSONAL)}
_TAGS = [*_FIELD_TAGS, *map(pydicom.tag.Tag, _GROUPS)]
_STORED_PLAIN = ("1.2.840.10008.1.2", "1.2.840.10008.1.2.1", "1.2.840.10008.1.2.2")


@dataclass(frozen=True)
class Slice:
    """One frame of a file. `kind` tells apart the echoes, and magnitude from phase, within a series.

    `position`, `axes` and `spacing_mm` are empty if the header lacks them. `times` has None for each that it lacks.
    """

    file: Path
    frame: int
    frames: int
    series: str
    number: str
    description: str
    modality: str
    kind: tuple[str, ...]
    instance: tuple[str, str]
    acquisition: str
    shape: tuple[int, int]
    position: tuple[float, ...]
    axes: tuple[float, ...]
    spacing_mm: tuple[float, ...]
    times: tuple[float | None, ...]
    rescale: tuple[float, float]
    first_rescale: tuple[float, float]
    is_cut_off: bool

    @property
    def name(self) -> str:
        return self.file.name + f" frame {self.frame + 1}" * (self.frames > 1)


def read_slices(file: Path) -> list[Slice]:
    """Empty for anything but a grey DICOM image. A broken header counts as a stray file, and so as a missing slice."""
    # pydicom raises errors of many kinds on a broken file, and its warnings quote the header.
    with suppress(Exception), warnings.catch_warnings(action="ignore"), pydicom.config.disable_value_validation():
        if is_dicom(file):
            return list(_slices(file))
    return []


def _slices(file: Path) -> Iterator[Slice]:
    with file.open("rb") as stream:
        data = pydicom.dcmread(stream, stop_before_pixels=True, force=True, specific_tags=_TAGS)
        bytes_left = file.stat().st_size - stream.tell()
    common = _fields(data) | _grouped((data.get(_GROUPS[0]) or [pydicom.Dataset()])[0])
    if common.get("SamplesPerPixel", 1) != 1 or common.get("Modality") in ("SEG", "RTDOSE"):
        return
    shape, count = (int(common["Rows"]), int(common["Columns"])), int(common.get("NumberOfFrames", 1))
    frames = [common | _grouped(item) for item in data.get(_GROUPS[1], ())] or [common]
    is_plain = data.file_meta.get("TransferSyntaxUID", _STORED_PLAIN[0]) in _STORED_PLAIN
    is_cut_off = is_plain and bytes_left < shape[0] * shape[1] * count * int(common["BitsAllocated"]) // 8
    for frame, fields in enumerate(frames):
        kind = [str(each) for each in _listed(fields.get("FrameType", fields.get("ImageType")))[2:]]
        percent = re.search(r"\bTP(\d+)PC|(\d+) ?%", f"{fields.get('ScanOptions')} {fields.get('ImageComments')}")
        yield Slice(
            file=file,
            frame=frame,
            frames=count,
            series=str(fields.get("SeriesInstanceUID", file.parent)),
            number=str(fields.get("SeriesNumber", "")),
            description=_description(fields),
            modality=str(fields.get("Modality", "")),
            kind=(*kind, str(fields.get("EchoNumbers", fields.get("EffectiveEchoTime", "")))),
            instance=(str(fields.get("SOPInstanceUID", file)), str(fields.get("InstanceNumber"))),
            acquisition=str(fields.get("AcquisitionNumber", "")),
            shape=shape,
            position=_numbers(fields.get("ImagePositionPatient"), 3) if len(frames) == count else (),
            axes=_numbers(fields.get("ImageOrientationPatient"), 6),
            spacing_mm=_numbers(fields.get("PixelSpacing"), 2),
            times=(
                *(next(iter(_numbers(fields.get(name), 1)), None) for name in _TIMES),
                float(percent[1] or percent[2]) if percent else None,  # Siemens' CT has it only in words
            ),
            rescale=_rescale(fields),
            first_rescale=_rescale(frames[0]),
            is_cut_off=is_cut_off,
        )


def _fields(data: pydicom.Dataset) -> dict[str, Any]:
    values = {_FIELD_TAGS[tag]: data[tag].value for tag in _FIELD_TAGS.keys() & map(int, data.keys())}
    return {name: value for name, value in values.items() if value is not None and value != ""}


def _grouped(groups: pydicom.Dataset) -> dict[str, Any]:
    """The fields in a frame's functional groups, each of which is a sequence of one item."""
    items = (groups[tag].value for tag in groups.keys() if not tag.is_private)  # noqa: SIM118
    found = (_fields(item[0]) for item in items if isinstance(item, pydicom.Sequence) and item)
    return {name: value for fields in found for name, value in fields.items()}


def _rescale(fields: dict[str, Any]) -> tuple[float, float]:
    return float(fields.get("RescaleSlope", 1)) or 1, float(fields.get("RescaleIntercept", 0))


def _listed(value: Any) -> list[Any]:
    return [] if value is None else list(value) if isinstance(value, list | pydicom.multival.MultiValue) else [value]


def _numbers(value: Any, count: int) -> tuple[float, ...]:
    numbers = tuple(map(float, _listed(value)))
    return numbers if len(numbers) == count and all(abs(number) < 1e6 for number in numbers) else ()


def _description(fields: dict[str, Any]) -> str:
    """Operators type these, so any part of the patient's name or numbers is struck out."""
    words = re.findall(r"[^\W_]{2,}", " ".join(str(fields.get(name, "")) for name in _PERSONAL))
    text = "".join(filter(str.isprintable, str(fields.get("SeriesDescription", ""))))
    return re.sub("|".join(sorted(words, key=len, reverse=True)), "*", text, flags=re.IGNORECASE) if words else text
