"""What the vehicle asks and what it makes of the answers, with no connection between."""

from concurrent.futures import Future
from contextlib import suppress
from types import SimpleNamespace

import msgspec
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.pictures import crop, scene
from tests.support.roads import MANIFEST, NAMES, Post, changes, drive
from tsr_perception import InputError, Pipeline
from tsr_perception.bundle.storage import load_bundle
from tsr_perception.edge import protocol
from tsr_perception.edge.addresses import Address, parse_replicas
from tsr_perception.edge.client.link_quality import LinkQuality
from tsr_perception.edge.server.admission import Admission
from tsr_perception.edge.server.inference import EdgeModel
from tsr_perception.guard import voting
from tsr_perception.guard.second_opinion import Opinion
from tsr_perception.guard.verdicts import Judge
from tsr_perception.settings import Settings
from tsr_perception.stages import cropping
from tsr_perception.stages.classification import Prediction

JUDGE = Judge(SimpleNamespace(**{**vars(MANIFEST), "labels": MANIFEST.labels[:2]}))
SURE, UNSURE, OTHER = (0.99, 0.005, 0.005), (0.6, 0.39, 0.01), (0.01, 0.98, 0.01)


def prediction(plain, hardened, tamper=0.0):
    return voting.fuse_guard(Prediction(np.array(plain)), np.array([hardened] * 3), tamper)


def opinion(class_id=0, margin=3.0, is_split=False, is_tampered=False, may_promote=True):
    return Opinion(class_id, margin, is_split, is_tampered, may_promote)


@pytest.mark.parametrize(
    ("own", "edges", "wanted"),
    [
        (prediction(SURE, UNSURE), opinion(margin=4), "trusted"),
        (prediction(SURE, UNSURE), opinion(margin=0.1), "suspect"),
        (prediction(SURE, SURE, tamper=0.5), opinion(margin=50), "suspect"),
        (prediction(OTHER, SURE), opinion(), "trusted"),
        (prediction((0.4, 0.59, 0.01), (0.8, 0.19, 0.01)), opinion(), "suspect"),
        (prediction(SURE, SURE), opinion(class_id=1), "suspect"),
        (prediction(SURE, SURE), opinion(is_tampered=True), "suspect"),
        (prediction(SURE, SURE), opinion(is_split=True), "suspect"),
        (prediction(SURE, SURE), opinion(margin=-1), "trusted"),
    ],
)
def test_how_the_two_opinions_merge(own, edges, wanted):
    assert JUDGE.merged(own, edges).verdict == wanted


probabilities = st.lists(st.floats(0.001, 1), min_size=3, max_size=3).map(
    lambda x: np.divide(x, sum(x))
)


@given(probabilities, probabilities, st.integers(0, 1), st.floats(-50, 50))
def test_the_edge_never_puts_in_a_label_of_its_own_or_an_unknown(plain, hardened, class_id, margin):
    own = prediction(plain, hardened)
    if JUDGE.merged(own, opinion(class_id, margin)).verdict == "trusted":
        assert class_id == own.class_id
        assert JUDGE.without_edge(own).verdict != "unknown"


@given(probabilities, probabilities, st.integers(0, 1), st.floats(-50, 50))
def test_an_edge_that_may_not_promote_adds_no_trusted_sign(plain, hardened, class_id, margin):
    own = prediction(plain, hardened)
    if JUDGE.merged(own, opinion(class_id, margin, may_promote=False)).verdict == "trusted":
        assert JUDGE.without_edge(own).verdict == "trusted"


def test_the_shipped_edge_model_and_an_older_servers_reply_do_not_promote():
    (shipped,) = EdgeModel(load_bundle(), Settings(device="cpu", threads=1))([crop("stop")])
    fields = {"class_id": 0, "margin": 9.0, "is_split": False, "is_tampered": False}
    assert not shipped.may_promote
    assert not msgspec.convert(fields, Opinion).may_promote


class QuickEdge:
    """Reads a stop sign, unless told otherwise, in its first few replies."""

    capacity, round_trip_s, trouble = 8, 0.0, ""

    def __init__(self, replies=999, name="stop"):
        self._replies = [[opinion(NAMES.index(name), margin=9)] for _ in range(replies)]

    def ask(self, crops):
        reply = Future()
        if self._replies:
            reply.set_result(self._replies.pop())
        return reply


def verdicts(looks, edge, seconds=2):
    moments = drive([Post("stop", 10, looks=looks)], lambda _: 0, 8, seconds, edge=edge)
    return "".join(x.tracks[0].verdict[0] for x in moments)


def test_a_promotion_runs_out_and_a_demotion_does_not():
    assert verdicts("unsure", QuickEdge(replies=1)) == "pp" + "t" * 9 + "s" * 5
    assert "t" not in verdicts("clear", QuickEdge(replies=1, name="30"))


@pytest.mark.parametrize("before", ["clear", "unsure"])
def test_a_reply_does_not_cover_tampering_that_began_after_the_question(before):
    found = verdicts(lambda time, _: before if time < 0.5 else "forged", QuickEdge(replies=1))
    assert found.startswith("pptt")
    assert set(found[5:]) == {"s"}


def test_a_promotion_counts_from_the_reply_however_long_that_took():
    edge = HeldEdge()

    def looks(time, _):
        if time == 1.5:
            edge.asked[0][1].set_result([opinion(NAMES.index("stop"), margin=9)])
        return "unsure"

    assert changes(verdicts(looks, edge)) == ["p", "s", "t"]


@pytest.mark.parametrize("stills", [False, True])
@pytest.mark.parametrize("looks", ["clear", "unsure", "forged", "or stop"])
def test_a_sign_with_no_label_of_its_own_is_unknown_and_bothers_nobody(looks, stills):
    edge, post = HeldEdge(), Post("other_sign", 10, looks=looks)
    moments = drive([post], 0, seconds=1, edge=edge, stills=stills)
    assert {(x.tracks[0].verdict, x.advice.mode) for x in moments} == {("unknown", "nominal")}
    assert not edge.asked


class HeldEdge:
    """Answers only when the test does."""

    capacity, round_trip_s, trouble = 8, 0.0, ""

    def __init__(self):
        self.asked = []

    def ask(self, crops):
        self.asked.append((crops, Future()))
        return self.asked[-1][1]


def test_frames_go_on_while_the_edge_thinks_and_its_answer_finds_the_right_track():
    pipeline = Pipeline()
    edge = pipeline.edge = HeldEdge()
    frame = scene(("stop", 60, 60, 70), ("keep_right", 260, 60, 60), ("give_way", 460, 60, 50))

    def signs():
        return {sign.label: (sign.verdict, sign.edge) for sign in pipeline.process(frame).signs}

    *_, before = (signs() for _ in range(40))
    assert set(before.values()) == {("trusted", None)}
    ((crops, answer),) = edge.asked  # Once, and about the safety-critical signs first.
    assert [len(crop) for crop in crops] == [pytest.approx(n * 1.24, abs=9) for n in (70, 50, 60)]
    answer.set_result([opinion(pipeline.labels.index(x)) for x in ("stop", "stop", "keep_right")])
    assert signs() == {
        "stop": ("trusted", "stop"),
        "keep_right": ("trusted", "keep_right"),
        "give_way": ("suspect", "stop"),
    }


def test_an_answer_about_a_track_that_has_ended_is_dropped():
    pipeline, frame = Pipeline(), scene(("stop", 60, 60, 70))
    edge = pipeline.edge = HeldEdge()
    for stamp in (0, 0.1, 9):
        pipeline.process(frame, stamp)
    edge.asked[0][1].set_result([opinion()])
    assert pipeline.process(frame, 9.1).signs[0].edge is None


def test_cameras_keep_their_own_tracks_and_counts():
    pipeline = Pipeline()
    frames = scene(("stop", 60, 60, 70)), scene(("give_way", 60, 60, 70), size=(500, 300))
    *_, front, side = (pipeline.process(frames[n % 2], camera=n % 2) for n in range(6))
    found = [(r.frame, s.track, s.label, s.verdict) for r in (front, side) for s in r.signs]
    assert found == [(2, 0, "stop", "trusted"), (2, 1, "give_way", "trusted")]


@given(st.integers(1, 120), st.integers(1, 120))
def test_the_edge_sees_the_very_pixels_that_the_vehicle_saw(height, width):
    image = np.random.default_rng(0).integers(0, 256, (height, width + 3, 3), np.uint8)[:, 3:]
    request = protocol.Request(
        "x" * 18, bytes(16), [protocol.Crop.of(image, 48)] * protocol.MOST_CROPS
    )
    content = msgspec.msgpack.encode(request)
    arrived = msgspec.msgpack.decode(content, type=protocol.Request).crops[0].image()
    assert len(content) <= protocol.largest_request(48)
    assert (cropping.resize(arrived, 48) == cropping.resize(image, 48)).all()


REQUEST = protocol.Request("1:ours", b"n" * 16, [protocol.Crop(1, 1, b"bgr")])
REPLY = protocol.Reply("1:ours", b"n" * 16, [opinion()])


@pytest.mark.parametrize(
    "change",
    [
        {"nonce": b"o" * 16},  # A repeat of an earlier reply.
        {"dialect": "2:ours"},
        {"opinions": []},
        {"opinions": [opinion(62)]},
        {"opinions": [opinion(-1)]},
        {"opinions": [opinion(margin=float("nan"))]},
    ],
)
def test_a_reply_that_is_not_this_requests_is_dropped(change):
    assert protocol.opinions_in(msgspec.msgpack.encode(REPLY), REQUEST, 62) == [opinion()]
    changed = msgspec.structs.replace(REPLY, **change)
    assert protocol.opinions_in(msgspec.msgpack.encode(changed), REQUEST, 62) is None


@given(st.integers(0, 110), st.binary(max_size=3))
def test_a_damaged_reply_never_raises(place, damage):
    content = msgspec.msgpack.encode(REPLY)
    found = protocol.opinions_in(content[:place] + damage + content[place + 1 :], REQUEST, 62)
    assert found is None or 0 <= found[0].class_id < 62


@given(st.text("a1.:[], -", max_size=12) | st.sampled_from(["[::1]:5", "LocalHost:9", "1.2.3.4:5"]))
def test_an_address_is_refused_or_reads_back(text):
    with suppress(InputError):
        replicas = parse_replicas(text)
        assert [Address.parse(str(item)) for item in replicas] == replicas


@pytest.mark.parametrize("host", ["0.0.0.0", "[::]", "127.0.0.1.example", "localhost.example"])
def test_lookalikes_are_not_loopback(host):
    assert not Address.parse(f"{host}:1").is_loopback


@given(st.lists(st.tuples(st.floats(0, 0.2), st.integers(1, 9)), max_size=200))
def test_no_vehicle_gets_more_than_its_rate_or_uses_up_anothers(requests):
    admission, now, spent = Admission(rate=20), 0, 0
    for pause, cost in requests:
        now += pause
        spent += cost * admission.can_afford("greedy", cost, now)
    assert spent <= 20 * (now + 1) + 1e-6
    assert admission.can_afford("modest", 9, now)


def test_a_slow_link_gets_fewer_crops_and_a_silent_one_is_lost_within_a_second():
    quality = LinkQuality(deadline_s=0.5, now=0)
    for _ in range(9):
        quality.answer(1, 0.02, now=1)
    assert (quality.window(1), quality.trouble(1.7)) == (8, "")
    quality.answer(8, 0.4, now=2)
    assert quality.window(2) == 4
    for _ in range(3):
        quality.miss(1, "no reply in time")
    assert (quality.window(2), "misses its deadlines" in quality.trouble(2)) == (1, True)
    assert (quality.window(2.9), "lost" in quality.trouble(2.9)) == (0, True)
    quality.answer(0, 0.02, now=9)
    assert quality.window(9) == 1
