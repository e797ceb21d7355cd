"""Videos are read as a player shows them."""

from fractions import Fraction

import av
import cv2
import numpy as np
import pytest

from tests.support.pictures import save
from tests.support.videos import MOVING, which, write_video
from tsr_perception import open_footage


def shown(path, **how):
    return [(round(f.stamp, 3), which(f.image.bgr)) for f in open_footage(path, **how)]


def steady(count, fps=25):
    return [(round(number / fps, 3), number) for number in range(count)]


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("turns", range(4))
@pytest.mark.parametrize("aspect", [1, 2])
def test_each_orientation_and_pixel_shape_comes_out_upright(tmp_path, turns, mirrored, aspect):
    def prepare(stream):
        stream.set_display_rotation(90 * turns, hflip=mirrored)
        stream.codec_context.sample_aspect_ratio = Fraction(aspect)

    stored = np.rot90(MOVING[0][:, :: -1 if mirrored else 1], -turns)
    stored = cv2.resize(stored, None, fx=1 / aspect, fy=1, interpolation=cv2.INTER_AREA)
    assert shown(write_video(tmp_path / "a.mp4", [stored], prepare=prepare)) == steady(1)


def test_interlaced_frames_have_no_combs(tmp_path):
    grey = [image[..., [1, 1, 1]] for image in MOVING]
    woven = [image.copy() for image in grey[:16:4]]
    for image, later in zip(woven, grey[2::4], strict=False):
        image[::2] = later[::2]
    options = {"x264-params": "bff=1", "crf": "10"}
    frames = list(open_footage(write_video(tmp_path / "a.mp4", woven, options=options)))
    assert [frame.stamp for frame in frames] == pytest.approx([0, 0.04, 0.08, 0.12])
    for frame, first_field, combed in zip(frames, grey[::4], woven, strict=False):
        errors = [np.abs(x.astype(int) - first_field) > 60 for x in (frame.image.bgr, combed)]
        assert errors[0].sum() < errors[1].sum() / 20


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv"])
def test_a_damaged_spot_does_not_end_the_video(tmp_path, caplog, name):
    path = write_video(tmp_path / name, MOVING, options={"g": "5", "bf": "0"})
    with av.open(str(path)) as container:
        spoilt = [bytes(packet) for packet in container.demux()][7]
    path.write_bytes(path.read_bytes().replace(spoilt, b"\xff" * len(spoilt)))
    frames = [frame for frame in open_footage(path) if not 0.27 < frame.stamp < 0.39]
    assert [which(frame.image.bgr) for frame in frames] == [*range(7), *range(10, 20)]
    assert "is damaged" in caplog.text


def test_a_damaged_last_frame_costs_no_other(tmp_path):
    path = write_video(tmp_path / "a.mp4", MOVING, options={"g": "5", "bf": "0"})
    with av.open(str(path)) as container:
        last = [bytes(packet) for packet in container.demux()][19]
    path.write_bytes(path.read_bytes().replace(last, b"\xff" * len(last)))
    assert [which(frame.image.bgr) for frame in open_footage(path)] == list(range(19))


def test_damage_never_makes_the_stamps_go_back(tmp_path):
    path = write_video(tmp_path / "a.mp4", MOVING * 2, options={"g": "5"})
    whole = path.read_bytes()
    for start in range(len(whole) // 8, len(whole) * 3 // 4, len(whole) // 16):
        path.write_bytes(whole[:start] + bytes(3000) + whole[start + 3000 :])
        stamps = [frame.stamp for frame in open_footage(path)]
        assert (stamps == sorted(stamps), len(stamps) > 20) == (True, True)


def test_a_raw_stream_takes_the_given_rate_or_else_its_own(tmp_path):
    path = write_video(tmp_path / "a.h264", MOVING[:4])
    assert (shown(path, fps=10), shown(path)) == (steady(4, 10), steady(4))


def test_reordered_frames_in_avi_keep_steady_stamps(tmp_path):
    path = write_video(tmp_path / "a.avi", MOVING, options={"x264-params": "b-adapt=0"})
    stamps, order = zip(*shown(path), strict=True)
    assert (list(order), set(np.diff(stamps).round(3))) == (list(range(20)), {0.04})


@pytest.mark.parametrize("name", ["out.mp4", "out.mkv", "out.mov"])
def test_the_annotated_video_keeps_a_variable_rate(cli, tmp_path, name):
    stamps = [0, 0.02, 0.1, 0.7, 0.733]
    cli(
        "run",
        write_video(tmp_path / "a.mp4", MOVING[:5], stamps=stamps),
        "--video",
        tmp_path / name,
    )
    written = [frame.stamp for frame in open_footage(tmp_path / name)]
    assert written == pytest.approx(stamps, abs=0.001)


def test_a_dashcams_folder_is_one_drive_of_its_front_camera(cli, tmp_path, caplog):
    for number, start in ((9, 0), (10, 4), (11, 8)):
        write_video(tmp_path / f"REC_{number}_NF.MP4", MOVING[start : start + 4])
        write_video(tmp_path / f"REC_{number}_NR.MP4", MOVING[-2:])
        save(tmp_path / f"REC_{number}_NF.jpg", MOVING[-1])
    (tmp_path / "REC_12_NF.MP4").write_bytes(b"the power went")
    assert cli("run", tmp_path, "--video", tmp_path / "signs.mp4")[0] == 0
    assert shown(tmp_path) == steady(12)
    assert [frame.source for frame in open_footage(tmp_path)][3:5] == [
        "REC_9_NF.MP4",
        "REC_10_NF.MP4",
    ]
    assert all(name in caplog.text for name in ("REC_12_NF.MP4", "REC_10_NR.MP4"))


def test_a_break_between_clips_stays_a_break(tmp_path):
    for name, moment in (("1", "08:00:00"), ("2", "08:00:01"), ("3", "09:00:01")):

        def prepare(stream, moment=moment):
            stream.container.metadata["creation_time"] = f"2025-05-01T{moment}Z"

        write_video(tmp_path / f"{name}.mp4", MOVING[:2], prepare=prepare)
    assert [stamp for stamp, _ in shown(tmp_path)] == [0, 0.04, 0.08, 0.12, 3600.08, 3600.12]


def test_a_tag_in_latin_1_does_no_harm(tmp_path):
    def prepare(stream):
        stream.container.metadata["comment"] = "Strasse"

    path = write_video(tmp_path / "a.mp4", MOVING[:2], prepare=prepare)
    assert b"Strasse" in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(b"Strasse", b"Stra\xdfe "))
    assert shown(path) == [(0, 0), (0.04, 1)]
