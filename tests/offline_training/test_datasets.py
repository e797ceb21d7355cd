import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from offline_training.data.loading import hold_out, read_dataset
from tests.support.pictures import save
from tsr_perception import InputError
from tsr_perception.common import tables

BLANK = np.zeros((50, 100, 3), np.uint8)
KAGGLE = (
    "Width,Height,Roi.X1,Roi.Y1,Roi.X2,Roi.Y2,ClassId,Path\n9,9,1,2,7,8,14,Train/14/a_1_0.png\n"
)


def make(root, files):
    for name, text in files.items():
        if text is None:
            save(root / name, BLANK)
        else:
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_bytes(text.encode())
    return root


def signs(root):
    dataset = read_dataset(root, "train")
    return [
        (sign.label, *np.round(box, 3))
        for sample in dataset.samples
        for sign, box in zip(sample.signs, dataset.boxes(sample, 100, 50), strict=True)
    ]


@pytest.mark.parametrize(
    "text",
    [
        KAGGLE,
        KAGGLE.replace(",", ";").replace("\n", "\r\n"),
        "\ufeff" + KAGGLE.upper().replace(",", "\t"),
        "My signs,,,\n\n" + KAGGLE.replace("/", "\\") + ",,,,,,,\n",
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, text):
    root = make(tmp_path, {"Train.csv": text, "Train/14/a_1_0.png": None})
    assert signs(root) == [("stop", 1, 2, 8, 9)]


def test_gtsdb_keeps_empty_frames_and_drops_repeated_rows(tmp_path):
    root = make(tmp_path, {"gt.txt": "0.ppm;1;2;7;8;13\n" * 2, "0.png": None, "1.png": None})
    assert signs(root) == [("give_way", 1, 2, 8, 9)]
    assert len(read_dataset(root, "train").samples) == 2


@pytest.mark.parametrize(
    ("name", "text"), [("gt.txt", ""), ("Train.csv", KAGGLE.splitlines()[0])], ids=["gt", "csv"]
)
def test_a_table_without_rows_is_refused(tmp_path, name, text):
    with pytest.raises(InputError, match="lists no"):
        read_dataset(make(tmp_path, {name: text, "0.png": None, "Train/14/a.png": None}), "train")


def test_yolo_boxes_become_pixels(tmp_path):
    files = {
        "data.yaml": "names: {0: yes, 1: no}",
        "images/train/a.jpg": None,
        "labels/train/a.txt": "\n1 0.5 0.5 0.2 0.4\n",
    }
    assert signs(make(tmp_path, files)) == [("no", 40, 15, 60, 35)]


def test_ctsrds_own_annotations(tmp_path):
    files = {
        "TsignRecgTrain4170Annotation.txt": "a.png;100;50;3;4;30;40;7;\n",
        "tsrd-train/a.png": None,
    }
    assert signs(make(tmp_path, files)) == [("007", 3, 4, 30, 40)]


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("0.ppm;1;2;7;8;43", "line 2: class 43"),
        ("0.ppm;1;2;x;8;1", "line 2: 'x' is not a number"),
        ("0.ppm;9;2;7;8;1", "line 2: the corners"),
        ("5.ppm;1;2;7;8;1", "line 2: there is no image 5.ppm"),
        ("0.ppm;1;2", "line 2: expected"),
    ],
)
def test_a_bad_row_is_named(tmp_path, row, cause):
    with pytest.raises(InputError, match=cause):
        read_dataset(make(tmp_path, {"gt.txt": f"0.ppm;1;2;7;8;1\n{row}", "0.png": None}), "train")


@given(
    st.lists(
        st.lists(st.from_regex(r"[a-z0-9.]{1,5}", fullmatch=True), min_size=2, max_size=5),
        min_size=1,
    ),
    st.sampled_from(";,\t"),
)
def test_rows_survive_any_separator(tmp_path_factory, rows, separator):
    path = tmp_path_factory.getbasetemp() / "rows.csv"
    path.write_text("\n\n".join(separator.join(row) for row in rows))
    assert [cells for _, cells in tables.read_rows(path)] == rows


@pytest.mark.parametrize(
    ("name", "train", "test"),
    [
        ("gtsrb", 39179, 12630),
        ("gtsrb-official-sample", 180, 10),
        ("gtsdb", 600, 300),
        ("ctsrd", 4170, 1994),
    ],
)
def test_the_real_sets_are_read_whole(data, name, train, test):
    assert [len(read_dataset(data / name, split).samples) for split in ("train", "test")] == [
        train,
        test,
    ]


def test_no_physical_sign_is_on_both_sides_of_the_split(data):
    training, validation = (
        {sample.path.stem.rpartition("_")[0] for sample in part.samples}
        for part in hold_out(read_dataset(data / "gtsrb", "train"))
    )
    assert not training & validation
    assert len({track.partition("_")[0] for track in validation}) == 43
