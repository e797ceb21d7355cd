"""The paper's mitigation: more and more transformed copies of the data, and never the original."""

from collections.abc import Callable, Iterator

import torch
from torch import Tensor
from torchvision.transforms import v2

from offline_training.poisoning.baseline_training import Examples


def _jittered(pixels: Tensor) -> Tensor:
    jitter = v2.ColorJitter(brightness=0.5, hue=0.3)
    # It draws once a call, and the paper draws for each image.
    return torch.stack([jitter(image) for image in pixels.cpu()]).to(pixels.device)


# The paper says to draw them at random, but reports this order.
TRANSFORMS: dict[str, Callable[[Tensor], Tensor]] = {
    "greyscale": v2.Grayscale(3),
    "colour jitter": _jittered,
    "invert": v2.RandomInvert(1.0),
}


def growing_sets(poisoned: Examples) -> Iterator[tuple[list[str], Examples]]:
    """The transforms used so far, and the data that they give."""
    copies = []
    for count, transform in enumerate(TRANSFORMS.values(), 1):
        copies.append(transform(poisoned.pixels))
        yield list(TRANSFORMS)[:count], Examples(torch.cat(copies), poisoned.ids.repeat(count))
