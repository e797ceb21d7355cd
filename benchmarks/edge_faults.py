"""Frame latency at 30 Hz whatever the link and the server do, and how soon the mode follows."""

import argparse
import signal
import time
from collections import defaultdict
from collections.abc import Iterator
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from servers import edge_server

from tsr_perception import FrameResult, Pipeline, RawFrame
from tsr_perception.inputs.frames import Frame
from tsr_perception.inputs.pacing import in_real_time
from tsr_perception.synthetic.demo_drive import render_drive

FAULTS = {"hung": signal.SIGSTOP, "killed": signal.SIGKILL}
WARM_UP_FRAMES = 10


def _drive(pipeline: Pipeline, frames: list[RawFrame], count: int) -> Iterator[FrameResult]:
    footage = (Frame(x, n / 30, "", n) for n, x in enumerate(islice(cycle(frames), count)))
    return (pipeline.process(frame.image, frame.stamp) for frame in in_real_time(footage))


def _latencies(case: str, frames: list[RawFrame]) -> list[float]:
    with edge_server("--threads=1", is_nice=True) as (address, server):  # As a local edge is.
        link = "5g" if case in FAULTS else case
        with Pipeline(
            **{} if case.startswith("alone") else {"edge": address, "link": link}
        ) as pipeline:
            found = []
            for result in _drive(pipeline, frames, len(frames)):
                found.append(result.latency_ms)
                if case in FAULTS and result.frame == WARM_UP_FRAMES:
                    server.send_signal(FAULTS[case])
    return found[WARM_UP_FRAMES:]


def _reactions(frames: list[RawFrame], link: str, outage_s: float) -> tuple[float, float]:
    """From the link's loss to `degraded`, and from its return to the next answered crop."""
    lost_s, degraded_s, before = 2, np.inf, ""
    with TemporaryDirectory() as folder:
        trace = Path(folder, "tunnel.csv")
        trace.write_text(f"seconds,network\n0,{link}\n{lost_s},none\n{lost_s + outage_s},{link}")
        with Pipeline(edge="local", link=trace) as pipeline:
            assert pipeline.edge
            began = time.monotonic()
            for result in _drive(pipeline, frames[:30], round(30 * (outage_s + 10))):
                now, answered = (
                    time.monotonic() - began - lost_s,
                    pipeline.edge.facts["crops answered"],
                )
                if result.mode == "degraded" and "edge" in result.mode_reason and now > 0:
                    degraded_s = min(degraded_s, now)
                if now > outage_s and answered != before:
                    return degraded_s, now - outage_s
                before = answered
    return degraded_s, np.inf


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--links", nargs="+", default=["5g", "4g", "3g", "none"])
    parser.add_argument("--rounds", type=int, default=4)
    arguments = parser.parse_args()
    frames = list(map(RawFrame.from_bgr, render_drive()))
    times: dict[str, list[list[float]]] = defaultdict(list)
    for _ in range(arguments.rounds):  # In turns, since the machine's own speed drifts.
        for case in ["alone", *arguments.links, "alone again", *FAULTS]:
            times[case].append(_latencies(case, frames))
    for case, found in times.items():
        pooled, each = np.percentile(found, (50, 99)), np.percentile(found, 99, axis=1)
        print(f"{case}: median, p99 ms: {pooled.round(1)}; p99 by round: {np.sort(each).round(1)}")
    for link, outage_s in (("5g", 1.5), ("5g", 4), ("5g", 12), ("4g", 5), ("3g", 3)):
        degraded_s, resumed_s = _reactions(frames, link, outage_s)
        print(f"{link}, {outage_s} s out: degraded {degraded_s:.2f} s, resumed {resumed_s:.2f} s")


if __name__ == "__main__":
    main()
