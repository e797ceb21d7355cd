import asyncio
import math
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tsr_perception import InputError
from tsr_perception.edge.link_sim.conditions import PROFILES, Link, Schedule, steady
from tsr_perception.edge.link_sim.relay import Relay
from tsr_perception.edge.link_sim.traces import read_schedule

MESSAGES = "pub_time(ms) sub_time(ms) delay(ms) cellid\n1000 1020 20 5C \n1050 4050 3000 5C \n"
DRIVE_TEST = """Timestamp,NetworkMode,PINGAVG
2019.12.16_12.27.05,5G,-
2019.12.16_12.27.05,5G,40
2019.12.16_12.27.07,HSPA+,-
2019.12.16_12.27.07,HSPA+,-
"""


@pytest.fixture(scope="module")
def parse(tmp_path_factory):
    path = tmp_path_factory.mktemp("traces") / "trace.csv"

    def read(text):
        path.write_text(text, "utf-8")
        return read_schedule(str(path))

    return read


def trips(name, size, seed=0):
    link = Link(steady(PROFILES[name]), seed)
    return np.array(
        [link.arrival("down", link.arrival("up", n, size), 50) - n for n in range(0, 9000, 3)]
    )


@pytest.mark.parametrize("name", ["5g", "public-5g", "4g", "3g"])
def test_a_profile_gives_its_median_and_the_same_seed_the_same_delays(name):
    assert np.median(trips(name, 50)) == pytest.approx(PROFILES[name].median_s, rel=0.07)
    assert (trips(name, 50) == trips(name, 50)).all()
    assert (trips(name, 50) != trips(name, 50, seed=1)).any()


def test_jitter_loss_and_bandwidth_are_the_profiles():
    assert np.percentile(trips("5g", 50), 95) == pytest.approx(0.022, rel=0.05)
    assert (trips("4g", 50) > 0.25).mean() == pytest.approx(0.012, abs=0.005)
    assert np.median(trips("4g", 13_000)) == pytest.approx(0.084 + 0.08, rel=0.05)


@given(st.lists(st.sampled_from(list(PROFILES)), min_size=1, max_size=6), st.floats(0, 40))
def test_bytes_wait_out_an_outage_and_no_longer(names, now):
    calm = [PROFILES[name]._replace(median_s=1e-9, p95_s=1e-9, loss=0) for name in names]
    arrival = Link(Schedule(range(len(names)), calm, len(names)), 0).arrival("up", now, 0)
    seconds = range(int(now), int(now) + len(names))
    working = (max(now, second) for second in seconds if names[second % len(names)] != "none")
    assert arrival == pytest.approx(next(working, math.inf), abs=1e-6)


def test_both_kinds_of_recorded_trace(parse):
    starts, conditions, period = parse(MESSAGES)
    assert ([item.median_s for item in conditions], period) == ([0.02, 3], pytest.approx(0.075))
    starts, conditions, _ = parse(DRIVE_TEST)
    assert starts == pytest.approx([0, 0, 2, 2.05, 2.05], abs=1e-4)
    assert (conditions[1].median_s, conditions[2:4]) == (0.04, (PROFILES["none"], PROFILES["3g"]))


@given(
    st.sampled_from([",", ";", "\t", " ", ", "]),
    st.sampled_from(["\n", "\r\n", "\n\n"]),
    st.sampled_from(["", "\ufeff", "My tunnel\n"]),
    st.sampled_from([str.lower, str.upper]),
)
def test_a_script_reads_the_same_however_it_is_saved(parse, separator, ending, title, case):
    rows = [("seconds", "network"), ("0", "5g"), ("2.5", "none"), ("4", "3g")]
    found = parse(title + case("".join(separator.join(row) + ending for row in rows)))
    assert found == ([0, 2.5, 4], tuple(PROFILES[x] for x in ("5g", "none", "3g")), math.inf)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no header"),
        ("seconds,network\n", "no rows"),
        ("seconds,network\n0,6g\n", "line 2: '6g' is not one of"),
        ("seconds,network\n5,5g\n1,4g\n", "go backwards"),
        ("seconds,network\nnan,5g\n", "not a number"),
        (MESSAGES.replace(" 20 ", " -20 "), "negative"),
        (DRIVE_TEST.replace("2019.", "x"), "write the Timestamp"),
    ],
)
def test_a_bad_trace_names_its_fault(parse, text, cause):
    with pytest.raises(InputError, match=cause):
        parse(text)


@given(
    st.sampled_from([MESSAGES, DRIVE_TEST]), st.integers(0, 150), st.text(',; \n-09e."', max_size=6)
)
def test_a_damaged_trace_is_refused_or_gives_a_working_link(parse, text, place, damage):
    with suppress(InputError):
        assert Link(parse(text[:place] + damage + text[place + 1 :]), 0).arrival("up", 1, 99) > 1


def test_the_relay_keeps_bytes_whole_and_in_order_under_loss():
    payload = np.random.default_rng(0).bytes(200_000)

    async def echo(reader, writer):
        writer.write(await reader.readexactly(len(payload)))
        await writer.drain()
        writer.close()

    async def through_the_relay():
        server = await asyncio.start_server(echo, "127.0.0.1", 0)
        relay = Relay(Link(steady(PROFILES["5g"]._replace(p95_s=0.1, loss=0.05)), 0))
        port = await relay.lead_to(*server.sockets[0].getsockname())
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        writer.write(payload)
        return await reader.readexactly(len(payload))

    assert asyncio.run(through_the_relay()) == payload
