"""GTSIGN-220, the catalogue's drawings, and what training makes of them."""

import numpy as np
import pytest

from offline_training.data.catalogue import ADDED_LABELS, GTSRB_LABELS, ROAD_LABELS
from offline_training.data.loading import hold_out, read_dataset
from offline_training.evaluation.scoring import score
from tests.support.pictures import crop, save, scene
from tsr_perception import InputError
from tsr_perception.backends.cpu import CpuNetwork
from tsr_perception.bundle.storage import load_bundle
from tsr_perception.common import geometry
from tsr_perception.stages.cropping import to_batch

torch = pytest.importorskip("torch")

from offline_training.data.synthesis import cameras, drawing_files, rendering
from offline_training.data.synthesis.patches import Patch, Pictures, Scene
from offline_training.data.synthesis.unknown_signs import UnknownSigns
from offline_training.data.training_data import TrainingData
from offline_training.models.export import export_locator
from offline_training.models.guard_networks import WINDOW_PX, GuardPair, HardenedClassifier
from offline_training.models.networks import Classifier, Locator
from offline_training.models.warm_start import warm_start
from offline_training.training import mining, pseudo_labels
from offline_training.training.tasks.locator import targets_for

TABLE = """folder,stvo,labels
001,206,stop
002,209,turn_right|turn_left
003,,other_board
004,1053,plate_weight
005,1012-50,plate_school
"""
SVG = '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 40 40">{}</svg>'


@pytest.fixture
def gtsign(tmp_path):
    (tmp_path / "classes.csv").write_text(TABLE)
    for folder, label in enumerate(("stop", "turn_right", "no_entry", "stop", "stop"), 1):
        save(tmp_path / f"train/{folder:03}/{folder}1_1.png", crop(label))
        save(tmp_path / f"test/{folder:03}/{folder}2_1.png", crop(label))
    return tmp_path


@pytest.mark.parametrize("table", [TABLE, "Classes\n\n" + TABLE.upper().replace(",", ";")])
def test_gtsigns_folders_get_our_labels(gtsign, table):
    (gtsign / "classes.csv").write_text(table)
    assert [item.signs[0].labels for item in read_dataset(gtsign, "train").samples] == [
        ("stop",),
        ("turn_right", "turn_left"),
        ("other_sign",),
        ("plate_vehicles",),
        ("plate_other",),
    ]


def test_a_sign_that_was_cut_for_both_parts_is_not_trained_on(gtsign):
    for name in ("001/12_2", "002/12_3", "002/21_2"):
        save(gtsign / f"train/{name}.png", crop("stop"))
    training = read_dataset(gtsign, "train")
    assert {"12_2", "12_3"} & {item.path.stem for item in training.samples} == {"12_3"}
    groups = [{item.path.stem[:2] for item in part.samples} for part in hold_out(training)]
    assert groups[1] and not groups[0] & groups[1]


def test_a_folder_that_the_table_lacks_is_named(gtsign):
    save(gtsign / "train/006/1_1.png", crop("stop"))
    with pytest.raises(InputError, match="no row for the folder 006"):
        read_dataset(gtsign, "train")


def test_any_of_a_folders_labels_is_right_and_other_signs_count_apart(gtsign):
    found = score(read_dataset(gtsign, "test"), device="cpu")
    assert (found["crops"], found["wrong"], found["other_signs"]) == (4, 2, {"trusted": 1})
    critical = found["safety_critical"]
    assert (critical["by_class"], critical["wrong_and_trusted"]) == ({"stop": "1 of 1"}, 3)


def test_a_drawing_is_labelled_by_its_number():
    wanted = {
        "274-130": "speed_limit_130",
        "274.1": "zone_30",
        "274.2-20": "end_zone_20",
        "101": "general_danger",
        "101-51": "ice_or_snow",
        "1010-51": "plate_other",
        "283-21": "no_stopping",
        "430-10": "other_sign",
        "297.1-21": "",
        "Sinnbild_LKW": "",
        "fr-b14-110": "speed_limit_110",
        "fr-b14-15": "other_sign",
        "nl-a01-130": "speed_limit_130",
        "fr-eb10": "",
        "regulatory--end-of-maximum-speed-limit-70--g2": "end_speed_limit_70",
        "regulatory--maximum-speed-limit-140--g1": "other_sign",
        "warning--curve-left--g1": "bend_left",
        "regulatory--stop--g1": "",
    }
    assert {number: drawing_files.get_label(number) for number in wanted} == wanted


def test_drawings_are_trimmed_and_bad_ones_named(tmp_path):
    with pytest.raises(InputError, match="no SVG drawing"):
        drawing_files.list_drawings(tmp_path)
    (tmp_path / "310.SVG").write_text(SVG.format('<rect width="20" height="10" fill="#f00"/>'))
    (face,) = drawing_files.read_drawings(drawing_files.list_drawings(tmp_path), 32)["town_entry"]
    assert (face.alpha.sum(), face.colours[16, 16].tolist()) == (32 * 16, [0, 0, 255])
    for content, cause in ((SVG.format(""), "blank"), ("<svg", "no SVG")):
        (tmp_path / "206.svg").write_text(content)
        with pytest.raises(InputError, match=f"206.svg is {cause}"):
            drawing_files.read_drawings([tmp_path / "206.svg"], 32)


def test_a_drawing_may_give_its_size_in_millimetres(tmp_path):
    content = SVG.replace("<svg", '<svg width="28mm" height="25mm"')
    (tmp_path / "be-b5.svg").write_text(content.format('<circle cx="20" cy="20" r="20"/>'))
    assert list(drawing_files.read_drawings([tmp_path / "be-b5.svg"], 32)) == ["stop"]


def test_drawings_do_not_depend_on_the_number_of_processes(monkeypatch):
    monkeypatch.setattr(rendering, "CHUNK_SIZE", 3)
    serial, forked = (
        rendering.draw_patches(np.random.default_rng(0), ["stop", None], 7, Pictures(), "", {}, n)
        for n in (1, 2)
    )
    assert [patch.label for patch in forked] == ["stop", None] * 3 + ["stop"]
    assert all(np.array_equal(a.image, b.image) for a, b in zip(serial, forked, strict=True))


def test_every_label_has_a_drawing_or_photographs(data):
    catalogue = {
        drawing_files.get_label(path.stem) for path in drawing_files.list_drawings(data / "vzkat")
    }
    photographs = {x.signs[0].label for x in read_dataset(data / "gtsign220", "train").samples}
    assert {*catalogue, *photographs, *rendering.DRAWABLE} == {
        *GTSRB_LABELS,
        *ADDED_LABELS,
        *ROAD_LABELS,
    }


def test_each_drawing_lies_in_its_picture():
    labels = [*rendering.DRAWABLE, *["other_sign", None, rendering.LOOKALIKE] * 30]
    for patch in rendering.draw_patches(
        np.random.default_rng(0), labels, 2 * len(labels), Pictures(), ""
    ):
        whole = np.array([[0, 0, *patch.image.shape[1::-1]]])
        assert geometry.coverage(patch.box[None], whole).item() == pytest.approx(1), patch.label
        assert geometry.sizes(patch.box).max() >= 8, patch.label


def test_a_bayer_sensor_keeps_flat_colours_and_fringes_edges():
    flat, edge = np.full((8, 8, 3), (10, 90, 200), np.uint8), np.zeros((8, 8, 3), np.uint8)
    edge[:, 4:] = 200
    assert (cameras.through_bayer(flat) == flat).all()
    assert np.ptp(cameras.through_bayer(edge), axis=2).max() >= 50


@pytest.fixture(scope="module")
def crops():
    return [crop(label, 40) for label in ("stop", "speed_limit_30", "keep_right", "give_way")]


@pytest.fixture(scope="module")
def shipped_classifier(crops):
    bundle = load_bundle()
    network, sample = Classifier(len(bundle.labels)), torch.from_numpy(to_batch(crops, 48))
    warm_start(network, bundle.models["classifier"]["fp32"], sample, bundle.labels, bundle.labels)
    return network


@pytest.mark.parametrize("name", ["classifier", "hardened", "tamper"])
def test_a_warm_start_answers_as_the_bundle_does_under_new_labels(crops, name):
    bundle, labels = load_bundle(), ["stop", "new", "give_way"]
    pair, side = GuardPair(HardenedClassifier(3)), 48 if name == "classifier" else WINDOW_PX
    network = {"classifier": Classifier(3), "hardened": pair.hardened, "tamper": pair.detector}[
        name
    ]
    sample, model = to_batch(crops, side), bundle.models[name]["fp32"]
    warm_start(network, model, torch.from_numpy(sample), bundle.labels, labels)
    wanted, kept = CpuNetwork(model, 1)(sample), [0, 2, 3] if name != "tamper" else [0]
    wanted = wanted[:, [14, 13, -1]] if name != "tamper" else wanted
    np.testing.assert_allclose(
        network(torch.from_numpy(sample))[:, kept].detach(), wanted, atol=0.01
    )


def test_a_warm_started_locator_finds_what_the_bundles_does():
    frame, model = scene(("stop", 200, 90, 60))[None], load_bundle().models["locator"]["fp32"]
    sample = torch.from_numpy(frame).permute(0, 3, 1, 2) / 255
    warm_start(locator := Locator(), model, sample, [], [])
    found = CpuNetwork(export_locator(locator), 1)(frame)
    np.testing.assert_allclose(found[0], CpuNetwork(model, 1)(frame)[0], atol=0.01)
    settled = locator(sample).detach()
    np.testing.assert_allclose(locator.train()(sample).detach(), settled, atol=0.05)
    with pytest.raises(InputError, match="another architecture"):
        warm_start(Classifier(2), model, sample, [], [])


def test_loose_crops_get_one_label_or_are_dropped(crops, shipped_classifier):
    box = np.array([5, 5, 45, 45])
    patches = [
        Patch(crops[2], box, "keep_left", ("keep_right",), is_loose=True),
        Patch(crops[0], box, "speed_limit_80", is_loose=True),
        Patch(crops[0], box, "speed_limit_70"),  # Data with boxes is taken at its word.
    ]
    training_data = TrainingData(tuple(load_bundle().labels), Pictures(patches), [], UnknownSigns())
    kept = pseudo_labels.with_single_labels(training_data, shipped_classifier).real.patches
    assert [(x.label, x.others) for x in kept] == [("speed_limit_70", ()), ("keep_right", ())]


@pytest.mark.parametrize(("annotated", "wanted"), [(("stop",), "?"), (("stop", "give_way"), None)])
def test_a_sign_is_a_mistake_only_if_the_data_marks_its_class(
    shipped_classifier, annotated, wanted
):
    bundle, image = load_bundle(), scene(("stop", 100, 90, 50), ("give_way", 300, 90, 50))
    frame = Scene(image, np.array([[100.0, 90, 150, 140]]), ("stop",), annotated)
    locator, rng = CpuNetwork(bundle.models["locator"]["fp32"], 1), np.random.default_rng(0)
    finds = mining.mine(rng, locator, shipped_classifier, bundle.labels, [frame])
    unmarked = np.array([[300, 90, 350, 140]])
    assert {x.label for x in finds if geometry.iou(x.box[None], unmarked) > 0.6} == {wanted}
    assert "stop" in {find.label for find in finds}


def test_the_locator_is_not_taught_that_an_unmarked_sign_is_background():
    heat = targets_for(np.empty((0, 4)), np.array([[40, 80, 70, 100]]))[0]
    assert heat[11, 6] == pytest.approx(0.99)
    assert (heat > 0).sum() == 4 * 3
