"""Rotated shapes, and boxes on photographs with an EXIF orientation."""

import cmath
import math

import numpy as np
import PIL.Image
import PIL.ImageOps
import pytest
from hypothesis import given
from hypothesis import strategies as st

from offline_training.data.loading import read_dataset
from offline_training.data.readers.boxes import (
    apply_orientation,
    compute_bounds,
    make_centred_box,
    normalise_box,
    rotate_box,
)
from tests.support.exports import make_coco, make_cvat, make_cvat_box, make_voc, write_files
from tsr_perception import InputError
from tsr_perception.inputs.images import read_image

STORED_SIZE = 60, 100
CENTRAL_BOX = 10, 44, 22, 56  # Fits the image in the stored and in the upright orientation.
BOTTOM_BOX, TOP_BOX = (10, 80, 22, 92), (10, 4, 22, 16)
sides = st.floats(1, 500)


def find_bright_box(pixels):
    rows, columns = np.nonzero(np.asarray(pixels).reshape(*np.shape(pixels)[:2], -1)[..., 0] > 127)
    return tuple(map(int, (columns.min(), rows.min(), columns.max() + 1, rows.max() + 1)))


def make_photograph(box, orientation):
    """Return a stored bitmap that is white inside `box`."""
    image = PIL.Image.new("RGB", STORED_SIZE)
    image.paste("white", box)
    image.getexif()[PIL.Image.ExifTags.Base.Orientation] = orientation
    return image


def save_photograph(path, box, orientation):
    """Return the sign's box in the image as the product displays it."""
    image = make_photograph(box, orientation)
    image.save(path, exif=image.getexif().tobytes(), quality=100)
    return find_bright_box(read_image(path))


def make_bbox(box):
    return [box[0], box[1], box[2] - box[0], box[3] - box[1]]


def read_boxes(root):
    dataset = read_dataset(root, "train")
    return [
        pytest.approx(box, abs=0.01)
        for sample in dataset.samples
        for box in dataset.boxes(sample, *read_image(sample.path).shape[1::-1])
    ]


@given(sides, sides, st.floats(-720, 720), st.booleans())
def test_rotated_bounds_match_those_of_the_rotated_outline(width, height, angle_deg, is_ellipse):
    circle = np.exp(1j * np.linspace(0, 2 * math.pi, 4000))
    outline = circle if is_ellipse else np.array([1 + 1j, 1 - 1j, -1 + 1j, -1 - 1j])
    points = (outline.real * width + 1j * outline.imag * height) / 2
    points = 7 + 9j + points * cmath.rect(1, math.radians(angle_deg))
    box = rotate_box(make_centred_box(7, 9, width, height), angle_deg, is_ellipse)
    assert box == pytest.approx(compute_bounds(points.view(float).tolist()), abs=0.01)


@given(st.integers(0, 50), st.integers(0, 80), st.integers(1, 10), st.integers(1, 8))
def test_orientation_moves_a_box_as_it_moves_the_pixels(left, top, width, orientation):
    box = left, top, left + width, top + 20
    upright = PIL.ImageOps.exif_transpose(make_photograph(box, orientation))
    expected = normalise_box(find_bright_box(upright), upright.size)
    assert apply_orientation(normalise_box(box, STORED_SIZE), orientation) == pytest.approx(
        expected
    )


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_the_upright_size_or_no_size_gives_upright_boxes(tmp_path, caplog, orientation, suffix):
    box = save_photograph(tmp_path / f"a.{suffix}", CENTRAL_BOX, orientation)
    for size in (read_image(tmp_path / f"a.{suffix}").shape[1::-1], (0, 0)):
        assert read_boxes(write_files(tmp_path, {"a.xml": make_voc(box=box, size=size)})) == [box]
    assert caplog.text == ""


@pytest.mark.parametrize("orientation", [5, 6, 7, 8])
@pytest.mark.parametrize("convention", ["upright", "stored"])
@pytest.mark.parametrize("layout", ["coco", "voc", "cvat"])
def test_one_box_that_fits_only_one_way_settles_the_set(
    tmp_path, caplog, layout, convention, orientation
):
    expected = []
    for name, stored in zip("abc", (CENTRAL_BOX, BOTTOM_BOX, TOP_BOX), strict=True):
        expected.append(save_photograph(tmp_path / f"{name}.jpg", stored, orientation))
        box = expected[-1] if convention == "upright" else stored
        files = {
            "coco": {f"{name}.json": make_coco(name, size=STORED_SIZE, bbox=make_bbox(box))},
            "voc": {f"{name}.xml": make_voc(box=box, size=STORED_SIZE)},
            "cvat": {f"{name}.xml": make_cvat(make_cvat_box(box=box), name=name, size=STORED_SIZE)},
        }
        write_files(tmp_path, files[layout])
    assert read_boxes(tmp_path) == expected
    assert f"pixels of the {convention}" in caplog.text


@pytest.mark.parametrize("stored", [CENTRAL_BOX, BOTTOM_BOX, TOP_BOX])
@pytest.mark.parametrize("shape", ["rectangle", "scaled rectangle", "polygon"])
def test_label_studio_declares_the_stored_size_for_upright_boxes(tmp_path, stored, shape):
    box = save_photograph(tmp_path / "a.jpg", stored, 6)
    scaled = (np.array(box) * [0.6, 1 / 0.6, 0.6, 1 / 0.6]).tolist()
    fields = {"bbox": make_bbox(box if shape == "rectangle" else scaled)}
    fields["segmentation"] = [scaled] if shape == "polygon" else []
    document = make_coco("a.jpg", size=STORED_SIZE, **fields)
    write_files(tmp_path, {"a.json": document | {"info": {"contributor": "Label Studio"}}})
    assert read_boxes(tmp_path) == [box]


def test_scaled_boxes_are_recognised_without_the_tools_name(tmp_path):
    box = save_photograph(tmp_path / "a.jpg", TOP_BOX, 8)
    bbox = make_bbox((np.array(box) * [0.6, 1 / 0.6, 0.6, 1 / 0.6]).tolist())
    write_files(tmp_path, {"a.json": make_coco("a.jpg", size=STORED_SIZE, bbox=bbox)})
    assert read_boxes(tmp_path) == [box]


@pytest.mark.parametrize(("orientation", "size"), [(6, STORED_SIZE), (1, STORED_SIZE[::-1])])
def test_a_box_that_fits_both_ways_is_refused(tmp_path, orientation, size):
    save_photograph(tmp_path / "a.jpg", CENTRAL_BOX, orientation)
    write_files(tmp_path, {"a.json": make_coco("a.jpg", size=size, bbox=make_bbox(CENTRAL_BOX))})
    with pytest.raises(InputError, match=rf"a\.json declares .*a\.jpg.*orientation {orientation}"):
        read_dataset(tmp_path, "train")
