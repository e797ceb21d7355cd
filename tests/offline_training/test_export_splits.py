"""No test image is trained on, and no image is left out without a warning."""

import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st

from offline_training.data.loading import read_dataset
from offline_training.data.readers.part_names import parse_part
from tests.support.exports import (
    SIGN,
    YOLO_ROW,
    make_coco,
    make_cvat_box,
    make_images,
    make_voc,
    read_signs,
    read_split_stems,
    write_files,
)
from tsr_perception import InputError

STEMS = "abcd"


def make_coco_set(**stems_by_part):
    files = {
        f"annotations/{part}.json": make_coco(*(f"{stem}.png" for stem in stems))
        for part, stems in stems_by_part.items()
    }
    return files | make_images(*(f"images/{stem}.png" for stem in STEMS))


def make_voc_set(**stems_by_part):
    files = {f"ImageSets/Main/{part}.txt": "\n".join(x) for part, x in stems_by_part.items()}
    files |= {f"Annotations/{stem}.xml": make_voc() for stem in STEMS}
    return files | make_images(*(f"JPEGImages/{stem}.png" for stem in STEMS))


def make_yolo_set(**stems_by_part):
    files = {
        f"{part}.txt": "\n".join(f"./images/{stem}.png" for stem in stems)
        for part, stems in stems_by_part.items()
    }
    files["data.yaml"] = "names: [stop]\n" + "".join(f"{x}: {x}.txt\n" for x in stems_by_part)
    files |= {f"labels/{stem}.txt": YOLO_ROW for stem in STEMS}
    return files | make_images(*(f"images/{stem}.png" for stem in STEMS))


LAYOUTS = [make_coco_set, make_voc_set, make_yolo_set]


@pytest.mark.parametrize("make_set", LAYOUTS)
@pytest.mark.parametrize(
    ("parts", "expected"),
    [
        ({"trainval": "abc", "test": "d"}, ("abc", "d")),
        ({"trainval": "abcd", "train": "abc", "val": "d"}, ("abc", "d")),
        ({"trainval": "abcd", "val": "d"}, ("abc", "d")),
        ({"trainval": "abc", "train": "ab", "val": "c", "test": "d"}, ("abc", "d")),
        ({"train": "ab", "valid": "c", "test": "d"}, ("abc", "d")),
        ({"train": "abc", "val": "d", "test": "d"}, ("abc", "d")),
        ({"val": "abc", "test": "d"}, ("abc", "d")),
        ({"Training": "abc", "Testing": "d"}, ("abc", "d")),
        ({"train": "abcd"}, ("abcd", "")),
    ],
)
def test_parts_divide_the_images_without_a_warning(tmp_path, caplog, make_set, parts, expected):
    assert read_split_stems(write_files(tmp_path, make_set(**parts))) == expected
    assert set(map(tuple, read_signs(tmp_path).values())) == {(SIGN,)}
    assert caplog.text == ""


@given(
    st.sampled_from(LAYOUTS),
    st.dictionaries(
        st.sampled_from(["trainval", "val", "test"]), st.sets(st.sampled_from("bcd"), min_size=1)
    ),
    st.sets(st.sampled_from(STEMS)),
)
def test_any_overlapping_parts_give_disjoint_splits(tmp_path_factory, make_set, parts, train):
    parts = {part: sorted(stems) for part, stems in {**parts, "train": {"a", *train}}.items()}
    training, test = map(
        set, read_split_stems(write_files(tmp_path_factory.mktemp("set"), make_set(**parts)))
    )
    assert test == set(parts.get("test") or parts.get("val") or ())
    assert training == set().union(*parts.values()) - test


@pytest.mark.parametrize(
    ("files", "expected", "warning"),
    [
        (make_coco_set(train="ab", monday="c", test="d"), ("abc", "d"), "no named part"),
        (make_coco_set(all="abcd", test="d"), ("abc", "d"), "no named part"),
        (
            make_coco_set(train="ab", test="c")
            | {"val.json": make_coco("d.png") | {"annotations": []}},
            ("ab", "c"),
            "val images with no labels",
        ),
        (make_voc_set(test=""), ("abcd", "abcd"), "empty lists of test images"),
        (make_voc_set(test="d"), ("abc", "d"), "no named part"),
        (make_coco_set(train="abcd", test="d"), ("abc", "d"), "also test images"),
        (make_voc_set(train="ab", val="d"), ("ab", "d"), "(1): JPEGImages/c.png"),
        (make_yolo_set(train="ab", val="d"), ("ab", "d"), "(1): images/c.png"),
        (make_yolo_set(train="abcd", val="abcd"), ("abcd", ""), "holds every training image"),
        (
            make_coco_set(train="ab", val="c")
            | {"test.json": make_coco("d.png") | {"annotations": []}},
            ("ab", "c"),
            "test images with no labels",
        ),
        (
            make_coco_set(train="abc")
            | {"image_info.json": make_coco("d.png") | {"annotations": []}},
            ("abc", ""),
            "image_info.json",
        ),
    ],
)
def test_an_unusual_division_is_reported(tmp_path, caplog, files, expected, warning):
    assert read_split_stems(write_files(tmp_path, files)) == expected
    assert warning in caplog.text


@pytest.mark.parametrize("layout", ["coco", "voc", "yolo", "darknet", "class folders"])
def test_roboflows_valid_part_is_trained_on(tmp_path, caplog, layout):
    files = {"README.roboflow.txt": "Signs - v1"}
    for part, stem in (("train", "a"), ("valid", "b"), ("test", "c")):
        image = f"{part}/{stem}.png"
        match layout:
            case "coco":
                files[f"{part}/_annotations.coco.json"] = make_coco(f"{stem}.png")
            case "voc":
                files[f"{part}/{stem}.xml"] = make_voc()
            case "darknet":
                files |= {f"{part}/{stem}.txt": YOLO_ROW, f"{part}/_darknet.labels": "stop"}
            case "yolo":  # Older exports do not name their test part.
                image, files[f"{part}/labels/{stem}.txt"] = f"{part}/images/{stem}.png", YOLO_ROW
                files["data.yaml"] = "train: ../train/images\nval: ../valid/images\nnames: [stop]"
            case _:
                image = f"{part}/stop/{stem}.png"
        files |= make_images(image)
    assert read_split_stems(write_files(tmp_path, files)) == ("ab", "c")
    assert caplog.text == ""


def test_the_images_directories_divide_a_single_label_file(tmp_path):
    names = "train/a.png", "test/b.png"
    write_files(tmp_path, {"labels.json": make_coco(*names), **make_images(*names)})
    assert read_split_stems(tmp_path) == ("a", "b")


@pytest.mark.parametrize("duplicate", [shutil.copy, lambda source, link: link.symlink_to(source)])
def test_a_copy_of_a_test_image_is_not_trained_on(tmp_path, caplog, duplicate):
    write_files(tmp_path, make_coco_set(train="abe", test="cd"))
    duplicate(tmp_path / "images/d.png", tmp_path / "images/e.png")
    assert list(read_signs(tmp_path)) == ["images/a.png", "images/b.png"]
    assert "also test images" in caplog.text


@pytest.mark.parametrize("folder", ["", "stop/"])
def test_a_trainval_directory_of_copies_adds_nothing(tmp_path, folder):
    files = make_images(f"train/{folder}a.png", f"val/{folder}b.png")
    if not folder:
        files |= {f"{x}.json": make_coco(f"{y}.png") for x, y in (("train", "a"), ("val", "b"))}
        files["trainval.json"] = make_coco("a.png", "b.png")
    write_files(tmp_path, files)
    for part in ("train", "val"):
        shutil.copytree(tmp_path / part, tmp_path / "trainval", dirs_exist_ok=True)
    assert read_split_stems(tmp_path) == ("a", "b")


def test_a_test_part_alone_is_scored_but_not_trained_on(tmp_path):
    write_files(tmp_path, make_coco_set(test=STEMS))
    assert len(read_signs(tmp_path, "test")) == 4
    with pytest.raises(InputError, match="only a test part"):
        read_dataset(tmp_path, "train")


def test_a_missing_test_image_does_not_stop_training(tmp_path):
    write_files(tmp_path, make_coco_set(train=STEMS, test="x"))
    assert len(read_signs(tmp_path)) == 4
    with pytest.raises(InputError, match=r"no image x\.png"):
        read_dataset(tmp_path, "test")


def test_a_test_image_never_stands_in_for_its_missing_namesake(tmp_path):
    files = {f"{part}/labels.json": make_coco("a.png") for part in ("train", "test")}
    with pytest.raises(InputError, match=r"no image a\.png"):
        read_dataset(write_files(tmp_path, files | make_images("test/a.png")), "train")


def test_voc_lists_divide_each_year_and_may_be_lists_of_one_class(tmp_path):
    first = make_voc_set(stop_trainval=["a  1", "b -1", "c  0"], stop_test=["d  1"])
    second = make_voc_set(train=["# Monday", "JPEGImages/d.png Annotations/d.xml"], test=["a.png"])
    write_files(tmp_path, {f"VOC2007/{x}": y for x, y in first.items()})
    write_files(tmp_path, {f"VOC2012/{x}": y for x, y in second.items()})
    assert list(read_signs(tmp_path, "test")) == [
        "VOC2007/JPEGImages/d.png",
        "VOC2012/JPEGImages/a.png",
    ]
    assert read_split_stems(tmp_path)[0] == "abcd"


def test_cvat_video_subsets_with_equal_frame_numbers_stay_apart(tmp_path):
    labels = {"Train": "stop", "night": "give_way", "Test": "no_entry"}
    box = make_cvat_box('frame="0" outside="0"', (40, 20, 80, 60))
    size = "<original_size><width>200</width><height>120</height></original_size>"
    tracks = "".join(
        f'<track label="{y}" task_id="1" subset="{x}">{box}</track>' for x, y in labels.items()
    )
    meta = f"<meta><project><tasks><task><id>1</id>{size}</task></tasks></project></meta>"
    images = {subset: f"images/{subset}/frame_000000.PNG" for subset in labels}
    files = {"annotations.xml": f"<annotations>{meta}{tracks}</annotations>"}
    write_files(tmp_path, files | make_images(*images.values()))
    expected = {images[subset]: [(label, *SIGN[1:])] for subset, label in labels.items()}
    assert read_signs(tmp_path, "test") == {images["Test"]: expected.pop(images["Test"])}
    assert read_signs(tmp_path) == expected


def test_cvats_yolo_export_is_divided_by_obj_data(tmp_path, caplog):
    files = {
        "obj.names": "stop\n",
        "obj.data": "classes = 1\nnames = data/obj.names\nbackup = backup/\n",
    }
    for subset, stem in (("Train", "a"), ("Validation", "b"), ("night", "c"), ("Test", "d")):
        files["obj.data"] += f"{subset} = data/{subset}.txt\n"
        files[f"{subset}.txt"] = f"data/obj_{subset}_data/{stem}.png\n"
        files[f"obj_{subset}_data/{stem}.txt"] = YOLO_ROW
        files |= make_images(f"obj_{subset}_data/{stem}.png")
    assert read_split_stems(write_files(tmp_path, files)) == ("abc", "d")
    assert read_signs(tmp_path, "test") == {"obj_Test_data/d.png": [SIGN]}


def test_unlabelled_yolo_images_do_not_count_as_test_images_with_no_sign(tmp_path, caplog):
    files = make_yolo_set(train="abc", test="d")
    files = {x if x == "data.yaml" else f"datasets/{x}": y for x, y in files.items()}
    assert read_split_stems(write_files(tmp_path, files | make_images("drawn/test/e.png"))) == (
        "abc",
        "d",
    )
    assert "(1): drawn/test/e.png" in caplog.text


def test_yolo_lists_need_no_configuration(tmp_path):
    files = make_yolo_set(train="abc", test="d") | {"classes.txt": "stop"}
    del files["data.yaml"]
    assert read_split_stems(write_files(tmp_path, files)) == ("abc", "d")


def test_augmented_copies_of_one_image_share_a_group(tmp_path):
    names = [f"{source}_jpg.rf.{copy}.png" for source in range(12) for copy in ("0f", "a1", "b2")]
    write_files(tmp_path, {"a.json": make_coco(*reversed(names)), **make_images(*names)})
    groups = [sample.group for sample in read_dataset(tmp_path, "train").samples]
    assert groups == ["0"] * 30 + ["1"] * 6


def test_images_outside_the_class_folders_are_reported(tmp_path, caplog):
    write_files(tmp_path, make_images("stop/a.png", "train/b.png", "stop/night/c.png"))
    assert read_dataset(tmp_path, "train").labels == ("stop", "train")
    assert "(1): stop/night/c.png" in caplog.text


def test_parts_with_unknown_labels_are_not_classes(tmp_path):
    files = make_images("train/a.png", "valid/b.png") | {"train/_classes.csv": "a.png,1"}
    with pytest.raises(InputError, match="train is not a class"):
        read_dataset(write_files(tmp_path, files), "train")


@pytest.mark.parametrize(
    ("part", "names"),
    [
        ("train", "instances_train2017 Training trainset signsTrain"),
        ("val", "valid VALIDATION minival2014"),
        ("test", "test-dev2017 testset signsTest holdout eval"),
        ("trainval", "trainval35k train_val train+valid"),
        ("", "latest interval contest constraints default train_test_split"),
    ],
)
def test_part_names(part, names):
    assert {parse_part(name) for name in names.split()} == {part}
