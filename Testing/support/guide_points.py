"""Writing a study as a guide-point folder."""

import numpy as np

from heartmesh.core.contours import Kind

HEADER = ["x", "y", "z", "contour type", "sliceID", "weight", "time frame"]
TYPES = {
    Kind.LV_ENDO: "SAX_LV_ENDOCARDIAL",
    Kind.LV_EPI: "SAX_LV_EPICARDIAL",
    Kind.SEPTUM: "SAX_RV_SEPTUM",
    Kind.RV_FREE_WALL: "SAX_RV_FREEWALL",
    Kind.RV_EPI: "SAX_RV_EPICARDIAL",
}


def rows_of(contours, time=0):
    contours = contours.of(*TYPES)
    return [
        [*(f"{x:.4f}" for x in point), TYPES[kind], str(number + 1), "1.0", str(time)]
        for point, kind, number in zip(contours.points, contours.kinds, contours.slices, strict=True)
    ]


def write_rows(path, rows, separator="\t"):
    path.write_text("".join(separator.join(row) + "\n" for row in rows), encoding="utf-8")


def write_folder(folder, study):
    folder.mkdir(exist_ok=True)
    for number, contours in enumerate(study.frames):
        write_rows(folder / f"GPFile_{number:03d}.txt", [HEADER, *rows_of(contours, number)])
    lines = []
    for number, plane in enumerate(study.slices, 1):
        across = np.linalg.svd(plane.normal[None])[2][1]
        place, axes = map(str, plane.origin), map(str, np.r_[across, np.cross(plane.normal, across)])
        lines.append(
            [
                "a.dcm",
                "sliceID: ",
                str(number),
                "ImagePositionPatient",
                *place,
                "ImageOrientationPatient",
                *axes,
                "PixelSpacing",
                "1",
                "1",
            ]
        )
    write_rows(folder / "SliceInfoFile.txt", lines)
    return folder
