"""The paper's comparison: each defence at the edge over each link, or offline in the vehicle."""

import argparse
import asyncio
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from offline_training.data.loading import hold_out, read_dataset
from offline_training.evaluation.robustness.comparison import (
    PAPERS_ATTACKS,
    Defence,
    all_defences,
    attacked,
)
from offline_training.evaluation.robustness.config import AttackConfig
from offline_training.evaluation.robustness.context import EvaluationContext
from offline_training.models.devices import flush_denormals
from tsr_perception import Pipeline
from tsr_perception.common.arrays import Image
from tsr_perception.edge import protocol
from tsr_perception.edge.addresses import Address
from tsr_perception.edge.client.rpc import Route, calling
from tsr_perception.edge.link_sim.conditions import Link
from tsr_perception.edge.link_sim.traces import read_schedule
from tsr_perception.edge.server.service import Service
from tsr_perception.edge.server.settings import ServiceSettings
from tsr_perception.guard.second_opinion import Opinion

Case = tuple[Image, int, int]  # The crop, its class, and what the bare classifier makes of it.


def _show(
    defence: str, link: str, trials: list[tuple[float, bool]], sent: float, more: str = ""
) -> None:
    seconds, right = zip(*trials, strict=True)
    median, p95 = 1000 * np.percentile(seconds, (50, 95))
    print(
        f"{defence} | {Path(link).name} | median {median:.1f} ms, p95 {p95:.1f} ms | "
        f"{sent / len(trials):.0f} bytes a crop | {np.mean(right):.1%} right{more}",
        flush=True,
    )


def _timed(name_it: Callable[[Image], int], case: Case) -> tuple[float, bool]:
    started = time.monotonic()
    class_id = name_it(case[0])
    return time.monotonic() - started, class_id == case[1]


def _examined(defence: Defence, crops: Sequence[Image]) -> list[Opinion]:
    return [Opinion(result.class_id, 0, False, False) for result in defence(crops)]


async def _at_the_edge(
    name: str, defence: Defence, vehicle: Pipeline, links: list[str], cases: list[Case]
) -> None:
    """A vehicle that gets no answer in time has only its bare classifier."""
    manifest, stop = vehicle.bundle.manifest, asyncio.Event()
    service = Service(
        manifest, [partial(_examined, defence)], ServiceSettings(listen="127.0.0.1:0")
    )
    address: asyncio.Future[Address] = asyncio.Future()
    serving = asyncio.create_task(service.serve(address.set_result, stop))

    async def over(link: str) -> None:
        route, trials = Route([await address], None, Link(read_schedule(link), 0)), []
        async with calling(route, manifest, vehicle.settings.edge_deadline_s) as caller:
            await asyncio.sleep(1)
            before = caller.bytes_sent
            for image, truth, fallback in cases:
                started = time.monotonic()
                found = await caller.ask([protocol.Crop.of(image, manifest.preprocessing.crop_px)])
                class_id = found[0].class_id if found else fallback
                trials.append((time.monotonic() - started, class_id == truth))
                await asyncio.sleep(0.02)
        _show(name, link, trials, caller.bytes_sent - before, f", {caller.quality.missed} missed")

    await asyncio.gather(*map(over, links))
    stop.set()
    await serving


def _as_shipped(link: str, cases: list[Case]) -> None:
    """The guard in the vehicle, and the wider model at the edge for the crops that it sends."""
    with Pipeline(edge="local", link=link, threads=1) as pipeline:
        assert pipeline.edge
        time.sleep(1)
        trials = [_timed(lambda x: next(pipeline.classify([x])).class_id, case) for case in cases]
        facts = pipeline.edge.facts
    more = f", {facts['crops answered']} answered, {facts['crops missed']} missed"
    _show("as shipped", link, trials, int(facts["bytes sent"]), more)


@flush_denormals()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("gtsrb", type=Path)
    parser.add_argument("--links", nargs="+", default=["5g", "4g", "3g"], help="or trace files")
    parser.add_argument("--crops", type=int, default=20, help="for each of the paper's attacks")
    arguments = parser.parse_args()
    test, training = (read_dataset(arguments.gtsrb, part) for part in ("test", "train"))
    context = EvaluationContext(AttackConfig(), {"threads": 1}, [test], hold_out(training))
    defences, cases = all_defences(context), []
    for number, attack in enumerate(PAPERS_ATTACKS):
        samples = context.samples[number :: len(PAPERS_ATTACKS)][: arguments.crops]
        images = attacked(context, attack, samples)
        both = zip(images, samples, defences["no defence"](images), strict=True)
        cases += [(image, sample.class_id, bare.class_id) for image, sample, bare in both]
    for name, defence in defences.items():
        offline = partial(lambda defence, image: defence([image])[0].class_id, defence)
        _show(name, "offline", [_timed(offline, case) for case in cases], 0)
        asyncio.run(_at_the_edge(name, defence, context.pipeline, arguments.links, cases))
    for link in arguments.links:
        _as_shipped(link, cases)


if __name__ == "__main__":
    main()
