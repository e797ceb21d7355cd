"""Label files as tools write them give the clean file's signs, or an error that names the cause."""

import json
import unicodedata
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from offline_training.data.catalogue import GERMAN_LABELS
from offline_training.data.loading import read_dataset
from offline_training.data.readers.class_names import find_standard_label
from tests.support.exports import (
    BOX,
    HEIGHT,
    SIGN,
    WIDTH,
    YOLO_ROW,
    make_coco,
    make_cvat,
    make_cvat_box,
    make_images,
    make_voc,
    read_signs,
    write_files,
)
from tsr_perception import InputError

TALL_BOX, WIDE_BOX = (25, 5, 35, 35), (15, 15, 45, 25)  # A quarter turn maps one to the other.
VOC_ROTATION = (
    "<attributes><attribute><name>rotation</name><value>90</value></attribute></attributes>"
)
COCO_TEXT = json.dumps(make_coco("a.png"))


def make_yolo(row, settings=""):
    return {"labels/a.txt": row, "data.yaml": f"names: [stop]\n{settings}"}


def make_set(root, files):
    return write_files(root, files | make_images("images/a.png"))


ORDINARY = {
    "COCO with only polygons": {
        "a.json": make_coco("a.png", segmentation=[[20, 10, 40, 15], [25, 30]])
    },
    "COCO with a flat polygon": {
        "a.json": make_coco("a.png", bbox=[0] * 4, segmentation=[20, 10, 40, 30])
    },
    "COCO with quoted numbers": {
        "a.json": make_coco(
            "a.png",
            size=("100", "60.0"),
            bbox=["20", "10.0", "2e1", 20],
            image_id="0",
            category_id=7.0,
        )
    },
    "COCO with a quoted polygon": {
        "a.json": make_coco("a.png", segmentation=[["20", "10", "40", "30"]])
    },
    "COCO drawn from the far corner": {"a.json": make_coco("a.png", bbox=[40, 30, -20, -20])},
    "COCO with corners": {"a.json": make_coco("a.png", bbox=BOX, bbox_mode=0)},
    "COCO panoptic": {
        "a.json": make_coco("a.png", segments_info=[{"category_id": 7, "bbox": [20, 10, 20, 20]}])
    },
    "COCO of a scaled image": {
        "a.json": make_coco("a.png", size=(200, 180), bbox=[40, 30, 40, 60])
    },
    "COCO with no size": {"a.json": make_coco("a.png", size=(None, None))},
    "COCO in UTF-16": {"a.json": COCO_TEXT.encode("utf-16")},
    "COCO with a BOM": {"a.json": COCO_TEXT.encode("utf-8-sig")},
    "COCO deep in directories": {"a/b/c/d/e/a.json": COCO_TEXT},
    "COCO twice": {"a.json": COCO_TEXT, "b.json": make_coco("a.png", bbox=[20.4, 10, 20, 20])},
    "Label Studio's upload": {"result.json": make_coco("/data/upload/3/0f6142fb-a.png")},
    "Label Studio's local file": {"result.json": make_coco("/data/local-files/?d=x%20y%2Fa.png")},
    "VOC in UTF-16": {"a.xml": make_voc().encode("utf-16")},
    "VOC in big-endian UTF-16": {
        "a.xml": f'<?xml version="1.0" encoding="UTF-16"?>{make_voc()}'.encode("utf-16-be")
    },
    "VOC after a comment": {"a.xml": f"<!-- <b> -->{make_voc()}"},
    "VOC named by its filename": {"7.xml": make_voc(file_name="a.png")},
    "VOC with both extensions": {"a.png.xml": make_voc()},
    "VOC beside masks": {"Annotations/a.xml": make_voc(), **make_images("SegmentationClass/a.png")},
    "CVAT in UTF-16": {"a.xml": make_cvat(make_cvat_box()).encode("utf-16")},
    "CVAT mask": {
        "a.xml": make_cvat(
            '<mask label="stop" rle="0, 400" left="20" top="10" width="20" height="20"/>'
        )
    },
    "CVAT rotated circle": {
        "a.xml": make_cvat('<ellipse label="stop" cx="30" cy="20" rx="10" ry="10" rotation="45"/>')
    },
    "YOLO pose": make_yolo(f"{YOLO_ROW} 0.3 0.3 2 0 0 0", "kpt_shape: [2, 3]"),
    "YOLO pose with no flags": make_yolo(f"{YOLO_ROW} 0.3 0.3 0.3 0.4", "kpt_shape: [2, 2]"),
    "YOLO pose with no kpt_shape": make_yolo(f"{YOLO_ROW} 0.3 0.3 2 0.3 0.4 1"),
    "YOLO track": make_yolo(f"{YOLO_ROW} 12"),
    "YOLO oriented box": make_yolo(f"0 0.3 {1 / 6} 0.4 0.3 0.3 0.5 0.2 0.3"),
    "YOLO with another YAML name": {"labels/a.txt": YOLO_ROW, "signs.yml": "names: {0: stop}"},
    "labelImg's YOLO": {"images/a.txt": YOLO_ROW, "images/classes.txt": "stop"},
    "CVAT's YOLO, saved without images": {
        "obj_train_data/a.txt": YOLO_ROW,
        "obj.names": "stop",
        "obj.data": "train = data/train.txt",
        "train.txt": "data/obj_train_data/a.png",
    },
    "Label Studio's YOLO, saved without images": {
        "labels/0f6142fb-a.txt": YOLO_ROW,
        "classes.txt": "stop",
    },
    "a zip from macOS": {"a.json": COCO_TEXT, "__MACOSX/a.json": b"\0\5", "._a.xml": b"\0\5"},
}


@pytest.mark.parametrize("name", ORDINARY)
def test_an_ordinary_export_gives_the_clean_result(tmp_path, caplog, name):
    assert read_signs(make_set(tmp_path, ORDINARY[name])) == {"images/a.png": [SIGN]}
    assert caplog.text == ""


@pytest.mark.parametrize(
    "files",
    [
        {"a.xml": make_cvat(make_cvat_box('label="stop" rotation="270.00"', TALL_BOX))},
        {
            "a.xml": make_cvat(
                '<ellipse label="stop" cx="30" cy="20" rx="5" ry="15" rotation="90"/>'
            )
        },
        {"a.xml": make_voc(box=TALL_BOX, extra=VOC_ROTATION)},
        {
            "a.xml": make_voc(
                extra="<robndbox><cx>30</cx><cy>20</cy><w>10</w><h>30</h><angle>1.570796</angle></robndbox>"
            )
        },
        {"a.json": make_coco("a.png", bbox=[25, 5, 10, 30], attributes={"rotation": 90.0})},
    ],
)
def test_a_rotated_shape_gives_its_bounds(tmp_path, files):
    assert read_signs(make_set(tmp_path, files)) == {"images/a.png": [("stop", *WIDE_BOX)]}


@pytest.mark.parametrize(
    ("shape", "warning"),
    [
        ('<points label="pole" points="1,2"/>', "`points` shapes"),
        ('<polyline label="pole" points="1,2;3,4"/>', "`polyline` shapes"),
        ('<skeleton label="pole"><points label="1" points="1,2"/></skeleton>', "`skeleton` shapes"),
        ('<tag label="pole"/>', "`tag` shapes"),
        (make_cvat_box('label="stop"', (5, 5, 5, 9)), "boxes with no area"),
    ],
)
def test_a_shape_with_no_area_is_left_out_with_a_warning(tmp_path, caplog, shape, warning):
    make_set(tmp_path, {"a.xml": make_cvat(shape, make_cvat_box())})
    assert read_signs(tmp_path) == {"images/a.png": [SIGN]}
    assert (read_dataset(tmp_path, "train").labels, warning in caplog.text) == (("stop",), True)


def test_other_coco_files_add_nothing_and_are_reported(tmp_path, caplog):
    files = {
        "instances.json": COCO_TEXT,
        "keypoints.json": make_coco("a.png", keypoints=[1, 2, 2]),
        "captions.json": make_coco("a.png", caption="A road", category_id=0),
        "empty.json": "",
    }
    assert read_signs(make_set(tmp_path, files)) == {"images/a.png": [SIGN]}
    assert all(text in caplog.text for text in ("`keypoints`", "captions.json", "empty.json"))


@pytest.mark.parametrize(
    ("image", "label_file"),
    [
        ("JPEGImages/{}/1.png", "Annotations/{}/1.xml"),
        ("{}/JPEGImages/1.png", "{}/Annotations/1.xml"),
        ("{}/1.png", "{}/1.xml"),
        ("images/{}/1.png", "instances_{}.json"),
        ("{}/images/1.png", "{}/annotations/instances_default.json"),
    ],
)
def test_equal_file_names_in_different_directories_stay_apart(tmp_path, image, label_file):
    labels = {"day": "stop", "night": "give_way"}
    for directory, label in labels.items():
        content = make_voc(label) if label_file.endswith("xml") else make_coco("1.png", label=label)
        write_files(
            tmp_path,
            {label_file.format(directory): content, **make_images(image.format(directory))},
        )
    assert read_signs(tmp_path) == {image.format(x): [(y, *BOX)] for x, y in labels.items()}


def test_each_yolo_directory_uses_its_own_class_ids(tmp_path):
    files = {"x/classes.txt": "stop\ngive_way", "y/classes.txt": "give_way\nstop"}
    files |= {"x/1.txt": YOLO_ROW, "y/1.txt": YOLO_ROW, **make_images("x/1.png", "y/1.png")}
    assert read_signs(write_files(tmp_path, files)) == {
        "x/1.png": [SIGN],
        "y/1.png": [("give_way", *BOX)],
    }


def test_an_image_name_matches_in_either_unicode_form(tmp_path):
    name = unicodedata.normalize("NFD", "Köln.png")
    write_files(tmp_path, {"a.json": make_coco("Köln.png"), **make_images(name)})
    assert read_signs(tmp_path) == {name: [SIGN]}


def test_a_linked_directory_is_read_and_a_loop_is_not(tmp_path):
    write_files(tmp_path, {"set/a.json": COCO_TEXT, **make_images("store/a.png")})
    (tmp_path / "set/images").symlink_to(tmp_path / "store")
    (tmp_path / "set/loop").symlink_to(tmp_path / "set")
    assert read_signs(tmp_path / "set") == {"images/a.png": [SIGN]}


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        (make_yolo(f"{YOLO_ROW} 0.25 0.3 0.3 0.4".replace("0.2 ", "0.15 ", 1)), "add `kpt_shape`"),
        (make_yolo(f"{YOLO_ROW} 0.3 0.3", "kpt_shape: [2, 3]"), "6 values of `kpt_shape`, got 2"),
        (make_yolo(YOLO_ROW, "\tval: x"), "not valid YAML .*line 2"),
        ({"labels/a.txt": YOLO_ROW, "obj.names": ""}, "lists no class names"),
        (make_yolo(YOLO_ROW, "kpt_shape: 17"), "`kpt_shape` is 17"),
        (make_yolo(f"{YOLO_ROW} 0.93"), "0.93, if it is a confidence"),
        (make_yolo("0 30 20 20 20"), "fractions of the image"),
        (make_yolo(YOLO_ROW) | {"labels/b.txt": YOLO_ROW}, "b.txt has no image"),
        (
            {"labels/a.txt": YOLO_ROW, "x.yaml": "names: [a]", "y.yaml": "names: [b]"},
            "different class",
        ),
        ({"a.json": make_coco("a.png", bbox=[0.2, 0.1, 0.2, 0.3])}, "not in pixels"),
        ({"a.json": make_coco("a.png", bbox=[30, 20, 20, 20, 45])}, r"is not \[left, top"),
        ({"a.json": make_coco("a.png", bbox=["NaN", 1, 2, 3])}, "finite"),
        ({"a.json": make_coco("a.png", segmentation={"counts": "0"})}, "mask of stop has no bbox"),
        (
            {"a.json": COCO_TEXT.replace("}], ", '}, {"id": 0, "file_name": "b"}], ', 1)},
            "two images",
        ),
        ({"a.json": COCO_TEXT, "b.json": make_coco("a.png", label="give_way")}, "but give_way in"),
        ({"a.json": make_coco("x/a.png", "y/a.png")}, "the only such image"),
        ({"a.xml": make_voc(), "b.xml": make_voc(file_name="a.png")}, "the only such image"),
        ({"a.xml": make_voc("Straße").encode("latin-1")}, "encoding"),
        ({"a.xml": make_cvat('<points label="stop" points="1,2"/>')}, "only shapes of type points"),
    ],
)
def test_an_ambiguous_export_is_refused(tmp_path, files, cause):
    with pytest.raises(InputError, match=cause):
        read_dataset(make_set(tmp_path, files), "train")


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("Speed_Limit_30", "speed_limit_30"),
        ("speed-limit-30", "speed_limit_30"),
        ("SpeedLimit030", "speed_limit_30"),
        ("Speed limit (30km/h)", "speed_limit_30"),
        ("speed\xa0limit\xa035", "speed_limit_35"),
        ("End Zone 30", "end_zone_30"),
        (" stop ", "stop"),
        ("\ufeffSTOP\u200b", "stop"),
        ("stop.", "stop"),
        ("Give Way", "give_way"),
        ("Mein\xa0Schild ", "Mein Schild"),
        (unicodedata.normalize("NFD", "Brücke"), "Brücke"),
    ],
)
def test_class_names_get_their_standard_spelling_in_every_layout(tmp_path, name, expected):
    sets = [
        {"a.json": make_coco("a.png", label=name)},
        {"a.xml": make_voc(name)},
        {"labels/a.txt": YOLO_ROW, "classes.txt": name},
        {"a.json": make_coco("a.png", label="x"), "class_map.csv": f"from,to\nX,{name}"},
    ]
    roots = [make_set(tmp_path / str(index), files) for index, files in enumerate(sets)]
    roots.append(write_files(tmp_path / "crops", make_images(f"{name.replace('/', '')}/a.png")))
    for dataset in (read_dataset(root, "train") for root in roots):
        assert (dataset.labels, dataset.samples[0].signs[0].label) == ((expected,), expected)


def test_spellings_of_one_custom_class_are_merged_across_parts(tmp_path):
    names = (
        "train/Brücke/a.png",
        unicodedata.normalize("NFD", "train/brücke /b.png"),
        "test/BRÜCKE/c.png",
    )
    write_files(tmp_path, make_images(*names))
    training, test = (read_dataset(tmp_path, split) for split in ("train", "test"))
    assert (len(training.labels), len(training.samples), test.labels) == (1, 2, training.labels)


def test_two_sets_that_spell_a_custom_class_differently_get_a_warning(tmp_path, caplog):
    training_data = pytest.importorskip("offline_training.data.training_data")
    dataset = read_dataset(write_files(tmp_path, make_images("Toll Gate/a.png")), "train")
    assert training_data.labels_of([dataset], ["toll_gate"]) == ("toll_gate", "Toll Gate")
    assert "toll_gate, Toll Gate stay separate" in caplog.text


def test_the_class_map_matches_any_spelling(tmp_path, caplog):
    files = make_images(unicodedata.normalize("NFD", "Höchst\xa030/a.png"), "Tempo 50/b.png")
    write_files(tmp_path, files | {"class_map.csv": "from,to\nhöchst 30,speed_limit_30\nTmpo 50,x"})
    assert read_dataset(tmp_path, "train").labels == ("speed_limit_30", "Tempo 50")
    assert "set none; rename them in class_map.csv (1): Tempo 50" in caplog.text
    assert "match no class of this split (1): tmpo_50" in caplog.text


@given(
    st.sampled_from(["_", "-", " ", "\xa0", " - ", ""]),
    st.sampled_from([str.upper, str.title, str]),
)
def test_every_label_is_found_by_its_spellings(separator, change_case):
    spellings = (change_case(label).replace("_", separator) for label in GERMAN_LABELS)
    assert tuple(map(find_standard_label, spellings)) == GERMAN_LABELS


@st.composite
def boxes(draw):
    left, top = draw(st.integers(0, WIDTH - 2)), draw(st.integers(0, HEIGHT - 2))
    return left, top, draw(st.integers(left + 2, WIDTH)), draw(st.integers(top + 2, HEIGHT))


@given(boxes())
def test_every_format_gives_the_same_box(tmp_path_factory, box):
    left, top, right, bottom = box
    width, height = right - left, bottom - top
    row = (left + width / 2) / WIDTH, (top + height / 2) / HEIGHT, width / WIDTH, height / HEIGHT
    corners = (left, top), (right, top), (right, bottom), (left, bottom)
    for files in (
        {"a.json": make_coco("a.png", bbox=[left, top, width, height])},
        {"a.xml": make_voc(box=box)},
        {"a.xml": make_cvat(make_cvat_box(box=box))},
        make_yolo(" ".join(map(str, (0, *row)))),
        make_yolo("0 " + " ".join(f"{x / WIDTH} {y / HEIGHT}" for x, y in corners)),
    ):
        root = make_set(tmp_path_factory.mktemp("set"), files)
        assert read_signs(root) == {"images/a.png": [("stop", *box)]}


FRAGMENTS = [
    "",
    '"',
    "<",
    "-",
    "0",
    "1e999",
    "nan",
    "null",
    "[]",
    "{}",
    " ",
    "\n",
    "\0",
    "é",
    "9" * 400,
]


@pytest.mark.parametrize(
    "name", ["COCO twice", "VOC after a comment", "CVAT rotated circle", "YOLO pose"]
)
@given(st.data())
def test_a_damaged_file_gives_valid_boxes_or_an_input_error(tmp_path_factory, name, data):
    files = dict(ORDINARY[name])
    file_name = data.draw(st.sampled_from([x for x in files if isinstance(files[x], str)]))
    text = files[file_name]
    start = data.draw(st.integers(0, len(text)))
    end = start + data.draw(st.integers(0, 4))
    files[file_name] = text[:start] + data.draw(st.sampled_from(FRAGMENTS)) + text[end:]
    with suppress(InputError):
        for signs in read_signs(make_set(tmp_path_factory.mktemp("set"), files)).values():
            for _, left, top, right, bottom in signs:
                assert 0 <= left <= right <= WIDTH and 0 <= top <= bottom <= HEIGHT
