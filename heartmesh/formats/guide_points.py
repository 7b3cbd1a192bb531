"""Guide-point folders, as biv-me writes them: GPFile_NNN.txt for each frame, and SliceInfoFile.txt."""

import csv
import math
import re
from collections import defaultdict
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from heartmesh.core.contours import Contours, Kind, Slice, Study, check_counts
from heartmesh.core.errors import Refusal
from heartmesh.core.volume import Array

MAX_FILE_BYTES, MAX_STUDY_BYTES = 20_000_000, 400_000_000
_KINDS = {
    "LV_ENDOCARDIAL": Kind.LV_ENDO,
    "LV_EPICARDIAL": Kind.LV_EPI,
    "RV_SEPTUM": Kind.SEPTUM,
    "RV_FREEWALL": Kind.RV_FREE_WALL,
    "RV_OUTLET": Kind.RV_FREE_WALL,
    "RV_ENDOCARDIAL": Kind.RV_ENDO,
    "RV_EPICARDIAL": Kind.RV_EPI,
    "MITRAL_VALVE": Kind.MITRAL_VALVE,
    "AORTA_VALVE": Kind.AORTIC_VALVE,
    "TRICUSPID_VALVE": Kind.TRICUSPID_VALVE,
    "PULMONARY_VALVE": Kind.PULMONARY_VALVE,
    "RV_INSERT": Kind.RV_INSERTION,
}
# The apex is marked by eye, on the inside by some and the outside by others, and the contours show it anyway.
_UNUSED = re.compile(r"APEX_POINT|(LA|RA|LAA|LPV|RPV|SVC|IVC)(_\w+)?|\w+_PHANTOM|BP_POINT|EXCLUDED")
_COLUMNS = ("x", "y", "z", "contourtype", "sliceid", "weight", "timeframe")
_OFF_PLANE_MM = 2.0


class _Row(NamedTuple):
    x: float
    y: float
    z: float
    kind: Kind
    slice: int
    weight: float
    time: float


def guide_point_files(folder: Path) -> dict[int, Path]:
    files: dict[int, Path] = {}
    for file in sorted(folder.iterdir()):
        match = re.fullmatch(r"GPFile_?(\d*)\.(txt|csv|tsv)", file.name, re.IGNORECASE)
        if match and (other := files.setdefault(int(match[1] or 0), file)) != file:
            raise Refusal(f"{other.name} and {file.name} are the same frame.", "Remove one of them.")
    return dict(sorted(files.items()))


def read_guide_points(folder: Path) -> Study:
    files, notes = guide_point_files(folder), list[str]()
    check_counts(folder, frames=len(files))
    if sum(file.stat().st_size for file in files.values()) > MAX_STUDY_BYTES:
        raise Refusal(
            f"{folder} is over the limit of {MAX_STUDY_BYTES:,} bytes.", "Give one heartbeat, or fewer points."
        )
    frames: dict[float, Array] = {}
    for number, file in files.items():
        for time, rows in _split_by_time(_read_rows(file, notes), number).items():
            if time == number or time not in frames:  # a frame's own file wins over a copy in another
                frames[time] = np.array(rows)
    check_counts(folder, frames=len(frames))
    info = next((file for file in folder.iterdir() if file.stem.lower() == "sliceinfofile"), None)
    planes = {} if info is None else _read_planes(info)
    tables = [frames[time] for time in sorted(frames)]
    every = np.vstack(tables)
    ids = sorted({*planes, *every[:, 4].astype(int).tolist()})
    check_counts(folder, slices=len(np.unique(every[:, 4])))
    slices = [_slice(each, planes.get(each), every[every[:, 4] == each, :3], notes) for each in ids]
    contours = [Contours(t[:, :3], t[:, 3].astype(int), np.searchsorted(ids, t[:, 4]), t[:, 5]) for t in tables]
    return Study(slices, contours, tuple(notes))


def _lines(path: Path) -> list[str]:
    if path.stat().st_size > MAX_FILE_BYTES:
        raise Refusal(f"{path} is over the limit of {MAX_FILE_BYTES:,} bytes.", "Give one frame in each file.")
    return path.read_text(encoding="utf-8-sig", errors="replace").splitlines()


def _cells(line: str) -> list[str]:
    """A comma parts the cells only where no tab, semicolon or space does. Otherwise it is a decimal comma."""
    separator = "\t" if "\t" in line else next((each for each in ";|," if each in line), None)
    if separator == "," and len(line.split()) >= 5 and not re.search(r"\D,|,\D|,$", line):
        separator = None
    quoted = separator and '"' in line
    cells = (
        next(csv.reader([line], delimiter=separator or "", skipinitialspace=True)) if quoted else line.split(separator)
    )
    return [cell.strip() for cell in cells]


def _number(cell: str) -> float:
    return float(cell.replace(",", ".").replace("\N{MINUS SIGN}", "-"))


def _read_rows(path: Path, notes: list[str]) -> list[_Row]:
    columns, rows, skipped, started = dict(zip(_COLUMNS, range(7), strict=True)), [], 0, False
    for number, line in enumerate(_lines(path), 1):
        try:
            is_header = "type" in line.lower()
            cells = _cells(
                re.sub(r"(?i)(contour|time|slice|frame)[ _](type|frame|id)", r"\1\2", line) if is_header else line
            )
            names = [cell.lower().replace("frameid", "sliceid") for cell in cells] if is_header else []
            if is_header and set(_COLUMNS[:5]) <= set(names):
                columns, started = {name: names.index(name) for name in _COLUMNS if name in names}, True
            elif (
                any(cells)
                and not line.startswith("# ")
                and (started or sum(bool(re.match(r"-?\d", c)) for c in cells) >= 4)
            ):
                started, row = True, _row({name: cells[i] for name, i in columns.items() if i < len(cells)})
                if row is not None and not math.isfinite(row.x + row.y + row.z):
                    skipped += 1
                elif row is not None and row.weight > 0:
                    rows.append(row)
        except (ValueError, KeyError, OverflowError, csv.Error) as error:
            problem = f"it has no {error}" if isinstance(error, KeyError) else error
            raise Refusal(
                f"{path}, line {number}, is not a guide point: {problem}.",
                "Each line needs x, y, z, contour type and slice ID, as UTF-8 text.",
            ) from error
    if not rows:
        raise Refusal(f"{path} has no guide points.", "Give a UTF-8 file of x, y, z, contour type and slice ID.")
    if skipped:
        notes.append(f"{path.name}: {skipped} points that are not numbers were left out.")
    return rows


@lru_cache(maxsize=64)
def _kind(text: str) -> Kind | None:
    name = re.sub(r"^(SAX|LAX)_", "", re.sub(r"[\s-]+", "_", text.upper()))
    if name not in _KINDS and not _UNUSED.fullmatch(name):
        raise ValueError(f"'{text}' is no known contour type")
    return _KINDS.get(name)


def _row(cells: dict[str, str]) -> _Row | None:
    if (kind := _kind(cells["contourtype"])) is None:
        return None
    x, y, z = (_number(cells[axis] or "nan") for axis in "xyz")
    weight, time = _number(cells.get("weight") or "1"), _number(cells.get("timeframe") or "0")
    if not 0 <= weight < 1e6 or not math.isfinite(time) or any(1e5 < abs(value) < math.inf for value in (x, y, z)):
        raise ValueError("a number is out of range")
    if abs(key := int(_number(cells["sliceid"]))) > 2**53:
        raise ValueError("its slice ID is out of range")
    return _Row(x, y, z, kind, key, weight, time)


def _split_by_time(rows: list[_Row], number: int) -> dict[float, list[_Row]]:
    """The time column is unreliable, so it counts only where one slice appears under several of its values."""
    by_time = defaultdict(list)
    for row in rows:
        by_time[row.time].append(row)
    repeated = len({(row.slice, row.time) for row in rows}) > len({row.slice for row in rows})
    return by_time if repeated else {number: rows}


def _read_planes(path: Path) -> dict[int, tuple[Array, Array]]:
    planes = {}
    for number, line in enumerate(_lines(path), 1):
        if match := re.search(r"(?i)(?:slice|frame)ID:?(.*)ImagePositionPatient(.*)ImageOrientationPatient(.*)", line):
            cell_pattern = r'[^\s;"]+' if re.search(r"[\t;]|Patient +-?\d+,\d+ ", line) else r'[^\s,"]+'
            try:
                (key,), origin, axes = (
                    [_number(cell) for cell in re.findall(cell_pattern, part)[:count]]
                    for part, count in zip(match.groups(), (1, 3, 6), strict=True)
                )
                normal = np.cross(*np.reshape(axes, (2, 3)).clip(-2, 2))
                if not abs(np.linalg.norm(normal) - 1) < 0.05 or not np.isfinite(np.reshape(origin, 3)).all():
                    raise ValueError("its position or direction cosines are wrong")
                planes[int(key)] = np.array(origin), normal / np.linalg.norm(normal)
            except (ValueError, OverflowError) as error:
                raise Refusal(f"{path}, line {number}, is not a slice: {error}.", "Correct or remove it.") from error
    return planes


def _slice(key: int, plane: tuple[Array, Array] | None, points: Array, notes: list[str]) -> Slice:
    name = f"slice {key}"
    if plane is None:
        notes.append(f"SliceInfoFile has no {name}, so its plane was taken from its points.")
        centre = points.mean(0)
        plane = centre, np.linalg.eigh((points - centre).T @ (points - centre))[1][:, 0]
    origin, normal = plane

    def off_plane_mm(factors: Array | float) -> float:
        return float(np.median(np.abs((points * factors - origin) @ normal))) if len(points) else 0

    if off_plane_mm(1) > _OFF_PLANE_MM:
        cause, remedy = f"The points of {name} lie {off_plane_mm(1):.0f} mm off its plane", "Give matching files."
        if off_plane_mm(np.array([-1, -1, 1])) <= _OFF_PLANE_MM:
            cause, remedy = f"{cause}: they are in RAS, and the plane in LPS", "Negate x and y of the points."
        elif min(off_plane_mm(10), off_plane_mm(1000)) <= _OFF_PLANE_MM:
            cause, remedy = f"{cause}: they are in centimetres or metres", "Give them in millimetres."
        raise Refusal(f"{cause}.", remedy)
    return Slice(name, "guide points", origin, normal)
