import json
import signal
import subprocess
import sys

import pytest
from msgspec.structs import replace

from tests.support.pictures import crop, save, scene
from tests.support.roads import changes
from tsr_perception import RawFrame, open_footage
from tsr_perception.report.page import render
from tsr_perception.report.summary import Summary
from tsr_perception.synthetic.demo_drive import FORGED, SIGNS, STICKERED
from tsr_perception.track.verdicts import CONTRADICTED


def records(text):
    return [json.loads(line) for line in text.splitlines()]


@pytest.fixture
def folder(tmp_path):
    for index in (1, 2, 10, 11):
        save(tmp_path / f"in/Straße {index}.JPG", scene(("stop", 300 + index, 80, 50)))
    (tmp_path / "in/notes.txt").write_text("not a picture")
    return tmp_path / "in"


def test_the_demo_trusts_each_known_sign_and_nothing_else(cli, tmp_path):
    code, out, _ = cli("demo", "--out", tmp_path, "--edge-deadline-s", 30)
    frames = records((tmp_path / "results.jsonl").read_text())
    # Until the car is placed on the map, nothing can tell that a sign is forged.
    signs = [
        sign
        for frame in frames
        for sign in frame["signs"]
        if frame["speed_limit_kph"] or sign["label"] != FORGED
    ]
    assert code == 0
    trusted = {s["label"] for s in signs if s["verdict"] == "trusted"}
    assert trusted == {s[0] for s in SIGNS} - {FORGED, STICKERED}
    modes, limits = (changes(f[key] for f in frames) for key in ("mode", "speed_limit_kph"))
    assert (modes, limits) == (["nominal", "degraded", "nominal"], [None, 70, 50, 30])
    assert {sign["edge"] for sign in signs} >= {"speed_limit_50"}
    report = (tmp_path / "report.html").read_text()
    for words in (CONTRADICTED.reason, "read speed_limit_80 where the map has speed"):
        assert words in out
        assert words in report
    assert len(list(open_footage(tmp_path / "annotated.mp4"))) == len(frames) == 240


def test_a_folder_is_read_in_natural_order_with_every_field(cli, folder):
    frames = records(cli("run", folder, "--fps", 10)[1])
    assert [(f["source"], f["stamp"]) for f in frames] == [
        (f"Straße {name}.JPG", index / 10) for index, name in enumerate((1, 2, 10, 11))
    ]
    assert [f["signs"][0]["verdict"] for f in frames] == [
        "pending",
        "pending",
        "trusted",
        "trusted",
    ]
    assert set(frames[0]) == {
        "frame",
        "source",
        "stamp",
        "latency_ms",
        "mode",
        "mode_reason",
        "mode_cause",
        *("passed", "position", "limit_ahead", "map_reason", "disagreements"),
        *("speed_cap_kph", "speed_cap_state", "speed_cap_reason", "speed_cap_rise", "speed_m_s"),
        "speed_limit_kph",
        "limit_state",
        "limit_source",
        "limit_condition",
        "limit_reason",
        "signs",
    }
    assert set(frames[0]["signs"][0]) == {
        "box",
        "class_id",
        "label",
        "score",
        "verdict",
        "track",
        "reason",
        "svd_agreement",
        "tamper_score",
        "edge",
        "plate_of",
        "position_m",
    }


def test_stills_and_lone_images_are_never_pending(cli, folder):
    frames = records(cli("run", folder, "--stills")[1] + cli("run", folder / "Straße 1.JPG")[1])
    assert [(s["verdict"], s["track"]) for f in frames for s in f["signs"]] == [
        ("trusted", None)
    ] * 5


def test_a_bad_frame_is_reported_and_skipped(cli, folder, caplog):
    (folder / "Straße 2.JPG").write_bytes(b"\xff\xd8 cut short")
    code, out, _ = cli("run", folder)
    assert (code, [frame["frame"] for frame in records(out)]) == (0, [0, 2, 3])
    assert "Straße 2.JPG is damaged" in caplog.text


def test_classify_writes_a_line_for_each_crop(cli, tmp_path):
    labels = ["stop", "speed_limit_110", "give_way"] * 30
    for index, label in enumerate(labels):
        save(tmp_path / f"{index}.png", crop(label, 28 + 3 * index, margin=index % 5))
    results = records(cli("classify", tmp_path)[1])
    assert [(r["source"], r["label"]) for r in results] == [
        (f"{n}.png", label) for n, label in enumerate(labels)
    ]


@pytest.mark.parametrize("how", [[], ["--compressed"]])
def test_a_recorded_bag_runs_like_its_footage(cli, folder, tmp_path, how):
    assert cli("record", folder, tmp_path / "bag", *how)[0] == 0
    direct, replayed = (
        [
            (round(f["stamp"], 6), f["signs"][0]["label"], f["signs"][0]["verdict"])
            for f in records(cli("run", path)[1])
        ]
        for path in (folder, tmp_path / "bag")
    )
    assert direct == replayed


def test_the_report_stands_alone_and_keeps_names_as_text(cli, tmp_path):
    image = save(tmp_path / "<script>x.png", scene(("stop", 300, 80, 50)))
    cli("run", image, "--report", tmp_path / "new/report.html")
    page = (tmp_path / "new/report.html").read_text()
    assert "&lt;script&gt;x.png" in page
    assert "data:image/jpeg" in page
    assert "<script>x" not in page
    assert "http" not in page.replace("data:image", "").split("base64")[0]


def test_the_video_takes_odd_and_changing_sizes(cli, tmp_path):
    for index, size in enumerate([(333, 201), (200, 300)]):
        save(tmp_path / f"in/{index}.png", scene(size=size))
    cli("run", tmp_path / "in", "--video", tmp_path / "out.mp4")
    assert [frame.image.bgr.shape for frame in open_footage(tmp_path / "out.mp4")] == [
        (200, 332, 3)
    ] * 2


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("gone.mp4", None, "does not exist"),
        ("empty.png", b"", "is damaged"),
        ("broken.mp4", b"not a film", "as a video"),
        ("notes.txt", b"a line of text\n" * 200, "notes.txt"),
        ("broken.mcap", b"\x89MCAP0\r\n", "not a readable bag"),
        ("broken.db3", b"SQLite?", "not a readable bag"),
    ],
)
def test_bad_input_gets_one_line_and_older_outputs_survive(refusal, tmp_path, name, content, cause):
    if content is not None:
        (tmp_path / name).write_bytes(content)
    outputs = {"--jsonl": "a.jsonl", "--video": "a.mp4", "--report": "a.html"}
    for output in outputs.values():
        (tmp_path / output).write_text("older")
    options = [f"{option}={tmp_path / output}" for option, output in outputs.items()]
    assert cause in refusal("run", tmp_path / name, *options)
    assert [path.read_text() for path in tmp_path.glob("a.*")] == ["older"] * 3
    assert not list(tmp_path.glob(".partial*"))


def test_no_output_overwrites_an_input_or_a_bag(refusal, folder):
    assert "also an input" in refusal("run", folder, "--jsonl", folder / "Straße 1.JPG")
    assert "exists already" in refusal("record", folder, folder)


def test_bad_options_get_one_line(refusal, folder, tmp_path):
    assert "min_score" in refusal("run", folder, "--min-score", 7)
    assert "fps" in refusal("run", folder, "--fps", 0)
    assert "--colour" in refusal("run", folder, "--colour")
    assert ".mp4" in refusal("run", folder, "--video", tmp_path / "out.gif")
    assert "no images" in refusal("run", tmp_path)
    assert "not a bag" in refusal("play", folder)


def test_cuda_never_falls_back(refusal, folder, monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", None)
    assert "cannot use the GPU" in refusal("run", folder, "--device", "cuda")


def test_ctrl_c_finishes_the_video_and_the_report(folder, tmp_path):
    for index in range(3000):
        (folder / f"z{index}.jpg").symlink_to(folder / "Straße 1.JPG")
    outputs = ["--video", tmp_path / "out.mp4", "--report", tmp_path / "out.html"]
    command = [sys.executable, "-m", "tsr_perception", "run", folder, *outputs]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, preexec_fn=lambda: signal.signal(2, signal.SIG_DFL)
    ) as process:
        for _ in range(5):
            process.stdout.readline()
        process.send_signal(signal.SIGINT)
        process.communicate()
    assert process.returncode == 0
    assert 4 <= len(list(open_footage(tmp_path / "out.mp4"))) < 3000
    assert "stop" in (tmp_path / "out.html").read_text()


def test_bench_gives_each_stage(cli):
    answer = json.loads(cli("bench", "--frames", 3, "--size", 320, 200, "--json")[1])
    assert (answer["size"], list(answer["stages"])) == (
        [320, 200],
        ["locate", "classify", "guard", "track", "total"],
    )


def test_doctor_says_what_is_in_use_and_what_is_wrong(cli, tmp_path):
    code, out, _ = cli("doctor", "--device", "cpu")
    assert (code, "the CPU was asked for" in out, "read a drawn" in out) == (0, True, True)
    code, out, _ = cli("doctor", "--bundle", tmp_path)
    assert (code, "not a whole bundle" in out) == (1, True)


@pytest.mark.parametrize(("state", "shown"), [("unlimited", True), ("unknown", False)])
def test_the_report_tells_no_limit_from_an_unknown_one(stills, state, shown):
    summary = Summary()
    summary.add(RawFrame.from_bgr(scene()), replace(stills.process(scene()), limit_state=state))
    assert ("<b>none</b>" in render(summary, "a drive", "a CPU")) == shown
