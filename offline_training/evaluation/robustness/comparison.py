"""Compares the defences on attacks that were made against the undefended classifier."""

import time
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from skimage.metrics import structural_similarity

from offline_training.attacks import printed, undefended
from offline_training.attacks.samples import AttackSample, to_images, to_tensor
from offline_training.evaluation.robustness import baselines
from offline_training.evaluation.robustness.context import EvaluationContext
from offline_training.evaluation.robustness.metrics import Metrics, examples, tally
from tsr_perception.common.arrays import Image
from tsr_perception.guard import purify
from tsr_perception.pipeline import Pipeline
from tsr_perception.results import CropResult

Defence = Callable[[Sequence[Image]], list[CropResult]]
DENOISER_STEPS_A_STEP = 8
BEST_PSNR_DB = 60
PAPERS_ATTACKS = ("FGSM", "I-FGSM", "C&W L2", "DeepFool", "JSMA", *printed.PRINTED)


def attacked(context: EvaluationContext, name: str, samples: Sequence[AttackSample]) -> list[Image]:
    """A printed attack is seen from a random distance and angle."""
    if name in undefended.DIGITAL:
        return context.against_classifier(name, undefended.DIGITAL[name], samples)
    prints = context.against_classifier(name, printed.PRINTED[name], samples)
    return [to_images(printed.from_anywhere(to_tensor([x])))[0] for x in prints]


def on_classifier(context: EvaluationContext, name: str) -> list[Image]:
    """The context's samples, under that attack."""
    return context.shared(name, partial(attacked, context, name))


def _behind(pipeline: Pipeline, purifier: Callable[[Image], Image] = np.asarray) -> Defence:
    return lambda images: list(pipeline.classify(map(purifier, images)))


def _own_defences(context: EvaluationContext) -> dict[str, Defence]:
    settings = {"no defence": "none", "the paper's SVD": "paper", "the guard": "guard"}
    return {name: _behind(context.open(defence=value)) for name, value in settings.items()}


def all_defences(context: EvaluationContext) -> dict[str, Defence]:
    own, bare = _own_defences(context), context.open(defence="none")
    found = {"no defence": own.pop("no defence"), "JPEG": _behind(bare, baselines.jpeg)}
    if context.split:  # These two learn from training crops.
        lessons = context.draw(context.split[0], context.config.crops)
        clean = [item.resized(context.attacker.surrogate.crop_px).image for item in lessons]
        noisy = attacked(context, "FGSM", lessons)
        denoiser = baselines.Denoiser(clean, noisy, DENOISER_STEPS_A_STEP * context.config.steps)
        found["crop, TV, quilting"] = _behind(bare, baselines.CropSmoothQuilt(clean, 0))
        found["APE-GAN style"] = _behind(bare, denoiser)
    return found | own


def _spectra(images: Sequence[Image]) -> list[float]:
    values = purify.decompose(purify.as_matrices(to_tensor(images).double().numpy()))[0]
    return list(np.median(values, 0).round(5).tolist())


def _likeness_by_rank(images: Sequence[Image]) -> Metrics:
    crops = to_tensor(images).numpy()
    views = purify.truncated_svd(crops, range(1, crops.shape[2] + 1)).swapaxes(0, 1)
    errors = np.square(views - crops).mean((2, 3, 4)).clip(10 ** (-BEST_PSNR_DB / 10))
    ssim = [
        [
            structural_similarity(*pair, data_range=1, channel_axis=0)
            for pair in zip(crops, rank, strict=True)
        ]
        for rank in views
    ]
    return {
        "psnr_db": np.median(-10 * np.log10(errors), 1).astype(float).round(2).tolist(),
        "ssim": np.median(ssim, 1).astype(float).round(4).tolist(),
    }


def defences(context: EvaluationContext) -> Metrics:
    compared, samples = all_defences(context), context.samples
    images = {"clean": [v.resized(context.attacker.surrogate.crop_px).image for v in samples]}
    images |= {name: on_classifier(context, name) for name in undefended.DIGITAL}
    ensemble = partial(undefended.auto_attack, context.config.steps)
    images["AutoAttack"] = context.against_classifier("AutoAttack", ensemble, context.few)
    images |= {name: on_classifier(context, name) for name in printed.PRINTED}
    table: Metrics = {name: {} for name in images}
    pictures, costs = {}, {}
    for title, defence in compared.items():
        started = time.perf_counter()
        for name, crops in images.items():
            results, theirs = defence(crops), samples[: len(crops)]
            table[name][title] = tally(results, theirs)
            if title == "the guard":
                pictures[name] = examples(theirs, crops, results)[:2]
        spent_ms = 1000 * (time.perf_counter() - started)
        costs[title] = round(spent_ms / sum(map(len, images.values())), 2)
    return {
        "table": table,
        "ms_a_crop": costs,
        "examples": pictures,
        "singular_values": {name: _spectra(images[name]) for name in ("clean", "I-FGSM", "PGD")},
        "by_rank": _likeness_by_rank(images["clean"][: context.config.few]),
    }


def views(context: EvaluationContext) -> Metrics:
    """Printed attacks, by distance and angle."""
    compared, found = _own_defences(context), []
    for name, attack in printed.PRINTED.items():
        prints = to_tensor(context.against_classifier(name, attack, context.few))
        for distance in printed.DISTANCES_M:
            for angle in printed.ANGLES:
                seen = to_images(printed.seen_from(prints, distance, angle))
                correct = {
                    title: tally(defence(seen), context.few)["correct"]
                    for title, defence in compared.items()
                }
                found.append({"attack": name, "metres": distance, "degrees": angle, **correct})
    return {"correct": found}
