"""The error of signs' ranges, on approaches composed of held-out real signs and real frames.

Each sign has its class's usual German size, so this measures the boxes and the geometry alone.
"""

import argparse
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np

from offline_training.data.catalogue import GTSRB_LABELS, face_share
from offline_training.simulation.camera import SIGN_HEIGHT_M
from offline_training.simulation.sign_images import (
    SCENERY_COUNT,
    VIEW_WIDTHS_PX,
    RealSignImages,
    create_view,
    paste_view,
)
from offline_training.simulation.world import FOCAL_PX, FRAME_HEIGHT_PX, FRAME_WIDTH_PX
from tsr_perception import Pipeline, RawFrame
from tsr_perception.inputs.camera_model import Pinhole

WIDTHS_M = {"stop": 0.9, "priority_road": 0.82}
TRIANGLE_M, DISC_M = 0.9, 0.6
STEP_M, MAX_RANGE_M, OFFSETS_M, SPEED_M_S, MAX_TRACKS = 10, 32, (3, 5), 17, 100


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("gtsrb", type=Path)
    parser.add_argument("gtsdb", type=Path)
    arguments = parser.parse_args()
    pipeline, rng, errors = Pipeline(), np.random.default_rng(0), defaultdict(list)
    images = RealSignImages(arguments.gtsrb, arguments.gtsdb, None, MAX_TRACKS)
    lens = Pinhole(FOCAL_PX / FRAME_WIDTH_PX, FOCAL_PX / FRAME_HEIGHT_PX, 0.5, 0.5)
    for label, track in ((x, track) for x in GTSRB_LABELS for track in images.get_tracks(x)):
        width_m = WIDTHS_M.get(label, TRIANGLE_M if face_share(label) == 0.5 else DISC_M)
        offset_m = np.array([rng.uniform(*OFFSETS_M), -SIGN_HEIGHT_M])
        scenery = images.get_scenery(int(rng.integers(SCENERY_COUNT)), False)
        pipeline.reset()
        for index, ahead_m in enumerate((FOCAL_PX * width_m / VIEW_WIDTHS_PX).tolist()):
            centre = np.array([FRAME_WIDTH_PX, FRAME_HEIGHT_PX]) / 2 + FOCAL_PX * offset_m / ahead_m
            if ahead_m > MAX_RANGE_M or centre[0] > FRAME_WIDTH_PX:
                continue
            paste_view(image := scenery[index % 2].copy(), create_view(track, index, False), centre)
            frame = replace(RawFrame.from_bgr(image), pinhole=lens)
            for sign in pipeline.process(frame, (MAX_RANGE_M - ahead_m) / SPEED_M_S).signs:
                if sign.position_m and (sign.label, sign.verdict) == (label, "trusted"):
                    errors[int(ahead_m // STEP_M)].append(sign.position_m[2] / ahead_m - 1)
    for step, found in sorted(errors.items()):
        middle, high = np.percentile(np.abs(found), (50, 95))
        print(
            f"from {step * STEP_M} m: {len(found)} sightings, bias {np.median(found):+.1%}, "
            f"median error {middle:.1%}, 95th percentile {high:.1%}"
        )


if __name__ == "__main__":
    main()
