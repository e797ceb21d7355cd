"""A data set is read as what it is, or refused."""

import json
import os

import pytest

from offline_training.cli.main import main as lab
from offline_training.data.loading import read_dataset, read_parts
from tests.offline_training.test_datasets import KAGGLE, make
from tsr_perception import InputError

COCO = '{"images": [{"file_name": "a.png"}], "annotations": [{"bbox": [1, 2, 3, 4]}]}'
BOX = "0 0.5 0.5 0.2 0.2"


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"images/a.png": None, "annotations.json": COCO}, "annotations.json holds labels"),
        ({"signs/a.png": None, "labels.csv": "a.png,stop"}, "labels.csv holds labels"),
        ({"day/a.png": None, "night/b.png": None, "annotations/all.json": COCO}, "all.json holds"),
        ({"JPEGImages/a.png": None, "Annotations/a.xml": "<bndbox/>"}, "a.xml holds labels"),
        ({"day/a.png": None, "day/a.txt": BOX, "night/b.png": None}, "a.txt holds labels"),
        ({"train/images/a.png": None, "train/labels.parquet": ""}, "images is not a class"),
        ({"train2017/a.png": None, "val2017/b.png": None}, "train2017 is not a class"),
        ({os.fsdecode(b"Stra\xdfe/a.png"): None, "stop/b.png": None}, "not UTF-8"),
        ({"images/a.png": None, "labels/a.txt": BOX, "data.yaml": "[" * 5000}, "needs `names`"),
    ],
)
def test_what_is_no_set_of_class_folders_is_refused(tmp_path, files, cause):
    with pytest.raises(InputError, match=cause):
        read_dataset(make(tmp_path, files), "train")


def test_notes_and_lists_beside_class_folders_do_no_harm(tmp_path):
    files = {"stop/a.png": None, "README.txt": "By us", "labels.csv": "14,stop"}
    assert read_dataset(make(tmp_path, files), "train").labels == ("stop",)
    files = {"give_way/b.png": None, "index.csv": "stop/a.png,stop"}
    assert read_dataset(make(tmp_path, files), "train").labels == ("give_way", "stop")


@pytest.mark.parametrize(
    "files",
    [
        {"train/stop/a.png": None, "val/stop/b.png": None},
        {
            **dict.fromkeys(("train/images/a.png", "valid/images/b.png", "test/images/c.png")),
            "train/labels/a.txt": BOX,
            "valid/labels/b.txt": BOX,
            "classes.txt": "stop",
        },
    ],
)
def test_the_validation_folder_serves_where_no_test_part_has_labels(tmp_path, files):
    assert [part.samples[0].path.stem for part in read_parts(make(tmp_path, files))] == ["a", "b"]


def test_unlabelled_test_images_are_no_test_part(tmp_path):
    files = {"train/stop/a.png": None, "test/images/b.png": None}
    assert read_parts(make(tmp_path, files))[1] is None


@pytest.mark.parametrize("table", [{}, {"Train.csv": KAGGLE.replace("/14/", "/stop/")}])
def test_a_set_with_no_test_part_is_scored_whole(cli, tmp_path, caplog, table):
    code, out, _ = cli(
        "evaluate", make(tmp_path, {"Train/stop/a_1_0.png": None, **table}), program=lab
    )
    assert (code, "top1" in json.loads(out)[str(tmp_path)]) == (0, True)
    assert "no test part" in caplog.text


@pytest.mark.parametrize("left", ["1.024", "1,024"])
def test_a_corner_that_may_be_over_a_thousand_is_named(tmp_path, left):
    with pytest.raises(InputError, match=f"line 1: '{left}' is ambiguous"):
        read_dataset(make(tmp_path, {"gt.txt": f"0.ppm;{left};2;1050;8;1", "0.png": None}), "train")


def coco(*names, shape='"bbox": [2, 4, 6, 8]'):
    images = [{"id": n, "file_name": x, "width": 20, "height": 40} for n, x in enumerate(names)]
    return (
        f'{{"images": {json.dumps(images)}, "categories": [{{"id": 7, "name": "Halt"}}], '
        f'"annotations": [{{"image_id": 0, "category_id": 7, {shape}}}]}}'
    )


VOC = (
    "<?xml version='1.0'?><annotation><size><width>20</width><height>40</height></size><object>"
    "<name>Halt</name><bndbox><xmin>2</xmin><ymin>4</ymin><xmax>8</xmax><ymax>12</ymax></bndbox>"
    "</object></annotation>"
)
CVAT = '<annotations><image name="a.png" width="20" height="40">{}</image></annotations>'
POLYGON = "0 0.1 0.1 0.4 0.2 0.2 0.3"
EXPORTS = {
    "Roboflow": {"train/a.png": None, "train/_annotations.coco.json": coco("a.png")},
    "Label Studio": {"images/a.png": None, "result.json": coco("C:\\x\\images\\A.jpg")},
    "COCO": {
        **dict.fromkeys(("train2017/a.png", "val2017/a.png")),
        "annotations/instances_train2017.json": coco("a.png"),
        "annotations/instances_val2017.json": coco("a.png"),
    },
    "COCO polygons": {
        "a.png": None,
        "all.json": coco("a.png", shape='"bbox": [], "segmentation": [[2, 4, 8, 5, 3, 12]]'),
    },
    "VOC": {
        **dict.fromkeys(("JPEGImages/a.png", "JPEGImages/b.png")),
        **dict.fromkeys(("Annotations/a.xml", "Annotations/b.xml"), VOC),
        "ImageSets/Main/train.txt": "a\n",
        "ImageSets/Main/val.txt": "b\n",
    },
    "labelImg": {"a.png": None, "a.xml": VOC},
    "CVAT": {
        "images/a.png": None,
        "annotations.xml": CVAT.format('<box label="Halt" xtl="2" ytl="4" xbr="8" ybr="12"/>'),
    },
    "CVAT polygons": {
        "images/a.png": None,
        "annotations.xml": CVAT.format('<polygon label="Halt" points="2,4;8,5;3,12"/>'),
    },
    "YOLO paths": {
        **dict.fromkeys(("day/images/a.png", "night/images/b.png")),
        **dict.fromkeys(("day/labels/a.txt", "night/labels/b.txt"), POLYGON),
        "data.yaml": "train: ../day/images\nval: /home/x/night\nnames: [Halt]",
    },
    "YOLO lists": {
        **dict.fromkeys(("images/a.png", "images/b.png")),
        "labels/a.txt": POLYGON,
        "first.txt": "data/images/a.png\n",
        "data.yaml": "train: [first.txt]\nnames: [Halt]",
    },
}


@pytest.mark.parametrize("tool", EXPORTS)
def test_each_tools_export_gives_the_same_sign_under_our_name(tmp_path, tool):
    files = {**EXPORTS[tool], "class_map.csv": "From;To\nhalt;stop"}
    dataset = read_dataset(make(tmp_path, files), "train")
    (sample,) = dataset.samples
    assert (dataset.kind, dataset.labels, sample.path.name) == ("scenes", ("stop",), "a.png")
    assert list(dataset.boxes(sample, 20, 40)) == [pytest.approx((2, 4, 8, 12))]
    test = read_parts(tmp_path)[1]
    assert (test is not None) == (tool in ("COCO", "VOC", "YOLO paths"))
    assert test is None or test.samples[0].path != sample.path


def test_cvat_gives_tagged_crops_and_tracked_frames(tmp_path):
    files = {"a.png": None, "annotations.xml": CVAT.format('<tag label="stop"/>')}
    assert read_dataset(make(tmp_path / "tags", files), "train").kind == "crops"
    box = '<box frame="{}" outside="{}" xtl="1" ytl="1" xbr="3" ybr="3"/>'
    track = f'<track label="stop">{box.format(4, 0)}{box.format(5, 1)}</track>'
    files = {
        "images/frame_000004.png": None,
        "annotations.xml": f"<annotations>{track}</annotations>",
    }
    assert len(read_dataset(make(tmp_path / "video", files), "train").samples) == 1


def test_classes_can_be_merged_or_left_out(tmp_path):
    files = dict.fromkeys(("Halt/a.png", "stop/b.png", "blurred/c.png"))
    files["class_map.csv"] = "from,to\nHalt,stop\nblurred,ignore"
    dataset = read_dataset(make(tmp_path, files), "train")
    assert (dataset.labels, len(dataset.samples)) == (("stop",), 2)


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"a.json": coco("b.png")}, "no image b.png"),
        ({"x/b.png": None, "y/b.png": None, "a.json": coco("b.png")}, "may be"),
        ({"a.json": coco("a.png")[:-9]}, "not readable as COCO"),
        ({"a.json": coco("a.png", shape='"bbox": [30, 4, 6, 8]')}, "outside the image"),
        ({"a.xml": VOC[:-20]}, "is damaged"),
        ({"a.xml": VOC, "class_map.csv": "from,to\na,b\nA,c"}, "two names"),
        ({"annotations.xml": CVAT.format('<mask label="x"/>')}, "in place of the mask"),
    ],
)
def test_a_bad_export_is_refused(tmp_path, files, cause):
    with pytest.raises(InputError, match=cause):
        read_dataset(make(tmp_path, {"a.png": None, **files}), "train")
