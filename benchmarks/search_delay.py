"""How much later signs are reported and trusted than when every frame is searched whole."""

import argparse
import json
from collections import defaultdict
from pathlib import Path

import numpy as np

from tsr_perception import Pipeline, open_footage
from tsr_perception.common import geometry
from tsr_perception.results import Sign

SAME_IOU = 0.5
Tracks = dict[int | None, dict[float, Sign]]  # Each one's sightings, by stamp.


def _both(clip: Path) -> tuple[Tracks, Tracks]:
    pipelines = Pipeline(device="cpu", search_wait_s=0), Pipeline(device="cpu")
    found: tuple[Tracks, Tracks] = defaultdict(dict), defaultdict(dict)
    for frame in open_footage(clip):
        for pipeline, tracks in zip(pipelines, found, strict=True):
            for sign in pipeline.process(frame.image, frame.stamp).signs:
                tracks[sign.track][frame.stamp] = sign
    return found


def _is_same(first: dict[float, Sign], second: dict[float, Sign]) -> bool:
    pairs = (np.array([[first[x].box], [second[x].box]]) for x in first.keys() & second.keys())
    return any(geometry.iou(*pair).item() > SAME_IOU for pair in pairs)


def _first(tracks: list[dict[float, Sign]], verdict: str = "") -> float:
    stamps = (x for track in tracks for x, sign in track.items() if verdict in ("", sign.verdict))
    return min(stamps, default=np.inf)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clips", type=Path, nargs="+")
    delays_ms = defaultdict(list)
    for clip in parser.parse_args().clips:
        whole, windowed = _both(clip)
        for track in whole.values():
            if np.isfinite(_first([track], "trusted")):
                same = [other for other in windowed.values() if _is_same(track, other)]
                for name, verdict in (("reported", ""), ("trusted", "trusted")):
                    delays_ms[name].append(
                        1000 * (_first(same, verdict) - _first([track], verdict))
                    )
    for name, delays in delays_ms.items():
        later = np.sort(np.round(delays))
        print(name, json.dumps({"signs": len(later), "later by, ms": later[later > 0].tolist()}))


if __name__ == "__main__":
    main()
