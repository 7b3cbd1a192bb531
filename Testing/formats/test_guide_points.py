import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from heartmesh import Refusal
from heartmesh.core.contours import Contours, Slice, Study
from heartmesh.formats.guide_points import read_guide_points
from support.fuzz import damaged, damages
from support.guide_points import HEADER, rows_of, write_folder, write_rows

NORMAL = np.array([0.6, 0, 0.8])
POINTS = np.array([[40, y, -30] + gap * NORMAL for gap in (50, 60) for y in (-12.5, 3.25, 1000.125)] + [[0, 0, 0]])[:6]
POINTS[[1, 4]] += [8, 0, -6]
CONTOURS = Contours(POINTS, np.array([0, 1, 2, 3, 0, 1]), np.array([0, 0, 0, 1, 1, 1]), np.ones(6))
STUDY = Study([Slice("", "", gap * NORMAL, NORMAL) for gap in (50, 60)], [CONTOURS])


def assert_clean(study, frames=1):
    assert len(study.frames) == frames
    for ours, theirs in zip(vars(study.frames[0]).values(), vars(CONTOURS).values(), strict=True):
        assert ours == pytest.approx(theirs)
    assert [abs(each.normal @ NORMAL) for each in study.slices] == pytest.approx([1, 1])


@given(
    separator=st.sampled_from(["\t", ";", ",", " ", ", "]),
    case=st.sampled_from([str, str.upper, str.lower]),
    title=st.sampled_from(["", "Exported contours, patient 7\n\n", "# 1 2 3 4 5\n"]),
    newline=st.sampled_from(["\n", "\r\n", "\r", "\n\n"]),
    order=st.permutations(range(7)),
    mark=st.sampled_from(["", "\ufeff"]),
    decimal_comma=st.booleans(),
)
@settings(max_examples=100)
def test_files_as_people_save_them(tmp_path_factory, separator, case, title, newline, order, mark, decimal_comma):
    folder = write_folder(tmp_path_factory.mktemp("points"), STUDY)
    rows = [[row[column] for column in order] for row in (HEADER, *rows_of(CONTOURS), [""] * 7)]
    text = case(newline.join(separator.join(row) for row in rows))
    text = text.replace(".", ",") if decimal_comma and separator in "\t; " else text
    (folder / "GPFile_000.txt").unlink()
    (folder / case("GPFile_000.txt")).write_bytes((mark + title + text).encode())
    assert_clean(read_guide_points(folder))


def test_no_header_atrial_rows_and_a_nan_row(tmp_path):
    extra = [["1", "2", "3", "LAX_LA", "1", "1", "0"], ["nan", "2", "3", "SAX_RV_SEPTUM", "1", "1", "0"]]
    write_rows(write_folder(tmp_path, STUDY) / "GPFile_000.txt", rows_of(CONTOURS) + extra)
    study = read_guide_points(tmp_path)
    assert_clean(study)
    assert "1 points that are not numbers" in study.notes[0]


def test_a_missing_slice_line_is_taken_from_the_points(tmp_path):
    (write_folder(tmp_path, STUDY) / "SliceInfoFile.txt").unlink()
    assert_clean(read_guide_points(tmp_path))


def test_the_time_column_splits_a_file_only_where_a_slice_repeats(tmp_path):
    file = write_folder(tmp_path, STUDY) / "GPFile_000.txt"
    write_rows(file, [HEADER, *rows_of(CONTOURS, 0)[:3], *rows_of(CONTOURS, 1)[3:]])
    assert_clean(read_guide_points(tmp_path))
    write_rows(file, [HEADER, *rows_of(CONTOURS, 0), *rows_of(CONTOURS, 1)])
    assert_clean(read_guide_points(tmp_path), frames=2)
    write_rows(tmp_path / "GPFile_001.txt", [HEADER, *rows_of(CONTOURS, 1)[:4]])
    assert [len(frame.points) for frame in read_guide_points(tmp_path).frames] == [6, 4]


@pytest.mark.parametrize(
    ("factors", "cause"), [([-1, -1, 1], "RAS"), ([0.1] * 3, "centimetres"), ([1, 1, -1], "off its plane")]
)
def test_points_in_another_frame_than_their_planes_are_refused(tmp_path, factors, cause):
    write_folder(tmp_path, Study(STUDY.slices, [CONTOURS.moved(np.diag([*factors, 1]))]))
    with pytest.raises(Refusal, match=cause):
        read_guide_points(tmp_path)


def test_an_unknown_contour_type_is_refused_by_line(tmp_path):
    write_rows(write_folder(tmp_path, STUDY) / "GPFile_000.txt", [HEADER, ["1", "2", "3", "LV_ENDO?", "1", "1", "0"]])
    with pytest.raises(Refusal, match=r"line 2.*LV_ENDO\?"):
        read_guide_points(tmp_path)


def test_a_study_past_a_limit_is_refused(tmp_path):
    file = write_folder(tmp_path, STUDY) / "GPFile_000.txt"
    write_rows(file, [row for time in range(501) for row in rows_of(CONTOURS, time)])
    with pytest.raises(Refusal, match="501 frames, over the limit"):
        read_guide_points(tmp_path)
    write_rows(file, [["1", "2", "3", "RV_INSERT", str(number)] for number in range(300)])
    with pytest.raises(Refusal, match="300 slices, over the limit"):
        read_guide_points(tmp_path)
    for count, size in ((1, 10**11), (30, 19 * 10**6)):
        for number in range(count):
            with (tmp_path / f"GPFile_{number:03d}.txt").open("wb") as sparse:
                sparse.truncate(size)
        with pytest.raises(Refusal, match="bytes"):
            read_guide_points(tmp_path)


@given(st.sampled_from(["GPFile_000.txt", "SliceInfoFile.txt"]), damages)
@settings(max_examples=300)
def test_damage_is_read_or_refused_and_never_a_traceback(tmp_path_factory, name, damage):
    file = write_folder(tmp_path_factory.mktemp("fuzz"), STUDY) / name
    file.write_bytes(damaged(file.read_bytes(), damage))
    try:
        assert np.isfinite(read_guide_points(file.parent).frames[0].points).all()
    except Refusal as refusal:
        assert refusal.remedy
