"""The vehicle's end: slow links, retries, closing, forking, and a busy machine."""

import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import closing
from pathlib import Path

import grpc
import pytest
from grpc import StatusCode
from hypothesis import given
from hypothesis import strategies as st

from tests.support.edge import BUNDLE, FRAME, PATIENCE_S, STOP, client, serving, until, widths
from tsr_perception import Pipeline
from tsr_perception.edge.addresses import parse_replicas
from tsr_perception.edge.client.link_quality import LinkModel
from tsr_perception.edge.client.rpc import Route
from tsr_perception.edge.client.threaded import Client
from tsr_perception.edge.link_sim.conditions import PROFILES, Condition, Link, Schedule, steady

ROOT = Path(__file__).parents[2]


def test_a_round_trip_of_seconds_works_if_the_deadline_allows_it():
    link = Link(steady(Condition(1.7, 1.7, 0, 20e6)), seed=0)
    with serving() as (address, _):
        route = Route(parse_replicas(address), None, link)
        with closing(Client(route, BUNDLE.manifest, PATIENCE_S)) as vehicle:
            assert [bool(vehicle.ask([STOP]).result()) for _ in range(2)] == [True, True]
            assert (vehicle.quality.last_failure, vehicle.trouble) == ("", "")


def test_a_request_that_is_sent_again_is_not_taken_for_a_replay():
    with serving() as (address, service):
        refusal, failed = service._refusal, []

        def fails_once(vehicle, asked):
            if (found := refusal(vehicle, asked)) or failed or not asked.crops:
                return found
            failed.append(asked.nonce)  # It was taken, as when the reply is lost on its way.
            return StatusCode.UNAVAILABLE, "the connection broke"

        service._refusal = fails_once
        with client(address) as vehicle:
            assert vehicle.ask([STOP]).result() == widths([STOP[:, :48]])
    assert failed


def test_any_error_at_the_start_reaches_the_caller(monkeypatch):
    monkeypatch.setattr(grpc.aio, "insecure_channel", lambda *_: 1 / 0)
    with serving() as (address, _), pytest.raises(ZeroDivisionError):
        client(address)


def test_a_pipeline_that_is_closed_with_a_request_open_goes_on_alone():
    asked, go_on = threading.Event(), threading.Event()

    def held(crops):
        asked.set()
        go_on.wait(PATIENCE_S)
        return widths(crops)

    with serving(held) as (address, _):
        pipeline = Pipeline(edge=address, edge_deadline_s=PATIENCE_S, threads=1)
        edge = pipeline.edge
        until(lambda: pipeline.process(FRAME) and asked.is_set())
        pipeline.close()
        go_on.set()
    assert [(sign.label, sign.edge) for sign in pipeline.process(FRAME).signs] == [("stop", None)]
    assert edge.ask([STOP]).result() is None
    edge.close()


FORKING = """
import gc, os, signal, sys
from tests.support.pictures import scene
from tsr_perception import InputError, Pipeline

frame, how = scene(("stop", 300, 80, 50)), {"stills": True, "device": "cpu", "edge_deadline_s": 60}
alone, linked = Pipeline(**how), Pipeline(edge="local", **how)
if not (child := os.fork()):
    signal.alarm(60)
    print(alone.process(frame).signs[0].label)
    for use in (lambda: linked.process(frame), lambda: Pipeline(edge="local", **how)):
        try:
            use()
        except InputError as error:
            print("refused" * ("forked" in str(error)))
    linked.close()
    del alone, linked
    gc.collect()
    sys.exit()
print(os.waitpid(child, 0)[1], linked.process(frame).signs[0].edge)
"""


def test_a_forked_child_works_alone_is_refused_the_edge_and_leaves_its_parents_be():
    said = subprocess.check_output([sys.executable, "-c", FORKING], text=True, cwd=ROOT)
    assert said.split() == ["stop", "refused", "refused", "0", "stop"]


def test_a_local_edge_without_cpu_time_is_no_reason_to_slow_down_but_a_dead_one_is():
    with Pipeline(edge="local", threads=1) as pipeline:
        process = pipeline.edge._edge._process
        assert os.sched_getscheduler(process.pid) != os.SCHED_IDLE
        process.send_signal(signal.SIGSTOP)
        until(lambda: pipeline.edge.quality.is_lost(time.monotonic()))
        assert {pipeline.process(FRAME).mode for _ in range(5)} == {"nominal"}
        assert pipeline.edge.facts["short of CPU time"] == "yes"
        process.kill()
        until(lambda: "its process has ended" in pipeline.process(FRAME).mode_reason)


@given(st.lists(st.floats(0, 30), max_size=40).map(sorted), st.integers(0, 9))
def test_a_simulated_link_is_blamed_for_its_outages_alone_whenever_it_is_asked(times, seed):
    tunnel = Schedule([0, 10, 20], [PROFILES[name] for name in ("5g", "none", "5g")], float("inf"))
    model = LinkModel(Link(tunnel, seed), deadline_s=0.5, began=100)
    for now in times:
        is_failing = model.is_failing(100 + now)
        if not (10 <= now < 10.9 or 20 <= now < 22):
            assert is_failing == (10 < now < 20)
