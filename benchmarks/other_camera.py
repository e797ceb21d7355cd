"""Real signs that the bundle never saw: Chinese ones, from CTSRD, which it is not trained on.

Some match a German sign, among them limits that were only ever drawn. Others are unknown, and
none of those should be trusted. Classes that merely resemble a German sign are left out.
"""

import argparse
from collections import Counter
from pathlib import Path

from offline_training.data.loading import read_dataset
from offline_training.data.readers.folders import content_hash
from tsr_perception import Pipeline
from tsr_perception.inputs.images import read_image

GROUPS: dict[str, dict[int, str | None]] = {
    "limits with photographs": {2: "speed_limit_30", 4: "speed_limit_50", 5: "speed_limit_60",
                                6: "speed_limit_70", 7: "speed_limit_80"},
    "limits only drawn": {0: "speed_limit_5", 3: "speed_limit_40"},
    "end signs only drawn": {18: "end_speed_limit_40", 19: "end_speed_limit_50"},
    "other signs": {20: "ahead_or_right", 21: "ahead_only", 22: "turn_left", 24: "turn_right",
                    25: "keep_left", 26: "keep_right", 53: "no_vehicles", 55: "no_entry",
                    15: "no_u_turn", 16: "no_cars", 30: "cycle_path", 54: "no_stopping"},
    "strangers": dict.fromkeys((1, 8, 9, 10, 11, 12, 13, 14, 17, 28, 29, 31, 57)),
}  # fmt: skip


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ctsrd", type=Path)
    parser.add_argument("--bundle", default="")
    arguments = parser.parse_args()
    samples = [
        *read_dataset(arguments.ctsrd, "train").samples,
        *read_dataset(arguments.ctsrd, "test").samples,
    ]
    distinct = {content_hash(item.path): item for item in samples}.values()
    pipeline = Pipeline(bundle=arguments.bundle)
    for name, truths in GROUPS.items():
        chosen = [item for item in distinct if int(item.signs[0].label) in truths]
        results = pipeline.classify(read_image(item.path) for item in chosen)
        counts: Counter[str] = Counter()
        for item, result in zip(chosen, results, strict=True):
            is_right = result.label == truths[int(item.signs[0].label)]
            counts["named right"] += is_right
            counts[result.verdict] += 1
            counts["trusted but wrong"] += result.verdict == "trusted" and not is_right
        print(f"{name}, {len(chosen)} crops: {dict(sorted(counts.items()))}")


if __name__ == "__main__":
    main()
