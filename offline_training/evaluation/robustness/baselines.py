"""Baseline input purifiers, each placed in front of the undefended classifier."""

from collections.abc import Sequence

import numpy as np
import torch
from skimage.restoration import denoise_tv_chambolle
from skimage.util import view_as_blocks, view_as_windows
from torch import Tensor, nn
from torch.nn import functional

from offline_training.attacks.samples import to_images, to_tensor
from offline_training.data.synthesis import cameras
from tsr_perception.common.arrays import Image
from tsr_perception.common.progress import progress_bar
from tsr_perception.stages import cropping

JPEG_QUALITY = 75
TILE_PX, TILES = 3, 20_000
TV_WEIGHT = 0.03
GAN_WEIGHT = 0.002


def jpeg(image: Image) -> Image:
    return cameras.compress(image, JPEG_QUALITY)


class CropSmoothQuilt:
    """Guo et al. (2018): a random crop, total variation, then the nearest clean tiles."""

    def __init__(self, clean: Sequence[Image], seed: int) -> None:
        self._rng = np.random.default_rng(seed)
        tiles = view_as_windows(np.vstack(clean), (TILE_PX, TILE_PX, 3), TILE_PX)
        chosen = self._rng.choice(tiles.reshape(-1, 3 * TILE_PX**2), TILES)
        self._tiles = torch.from_numpy(chosen).float()
        self._half_norms = self._tiles.square().sum(1) / 2

    def __call__(self, image: Image) -> Image:
        size = len(image) // TILE_PX * TILE_PX
        rim = size // 10
        top, left = self._rng.integers(rim + 1, size=2)
        cropped = cropping.resize(image[top : top + size - rim, left : left + size - rim], size)
        smooth = 255 * denoise_tv_chambolle(cropped, TV_WEIGHT, max_num_iter=20, channel_axis=2)
        blocks = view_as_blocks(smooth.astype(np.float32), (TILE_PX, TILE_PX, 3))[:, :, 0]
        wanted = torch.from_numpy(blocks.reshape(-1, 3 * TILE_PX**2))
        nearest = torch.addmm(-self._half_norms, wanted, self._tiles.T).numpy().argmax(1)
        quilt = self._tiles.numpy()[nearest].reshape(blocks.shape).swapaxes(1, 2)
        return np.asarray(quilt.reshape(size, size, 3), np.uint8)


def _halving(inputs: int, outputs: int) -> list[nn.Module]:
    return [nn.Conv2d(inputs, outputs, 4, 2, 1), nn.LeakyReLU(0.2)]


class Denoiser:
    """In the manner of APE-GAN (Shen et al., 2017): a generator learns to undo FGSM."""

    def __init__(self, clean: Sequence[Image], attacked: Sequence[Image], steps: int) -> None:
        self._noise = nn.Sequential(
            *_halving(3, 32), nn.Conv2d(32, 32, 3, 1, 1), nn.LeakyReLU(0.2),
            nn.ConvTranspose2d(32, 3, 4, 2, 1),
        )  # fmt: skip
        critic = nn.Sequential(*_halving(3, 16), *_halving(16, 16), nn.Conv2d(16, 1, 3))
        optimisers = [torch.optim.Adam(net.parameters(), 0.002) for net in (self._noise, critic)]
        targets, sources = to_tensor([*clean, *clean]), to_tensor([*attacked, *clean])
        for _ in progress_bar(range(steps), "training the denoiser", mininterval=1):
            chosen = torch.randint(len(sources), (16,))
            made, real = self._generate(sources[chosen]), targets[chosen]
            error = functional.mse_loss(16 * made, 16 * real)
            fooling = functional.softplus(-critic(made)).mean()
            telling = functional.softplus(torch.cat([critic(made.detach()), -critic(real)])).mean()
            for optimiser, loss in zip(
                optimisers, (error + GAN_WEIGHT * fooling, telling), strict=True
            ):
                optimiser.zero_grad()
                torch.autograd.backward(loss)
                optimiser.step()

    def _generate(self, pixels: Tensor) -> Tensor:
        noise: Tensor = self._noise(16 * (pixels - functional.avg_pool2d(pixels, 5, 1, 2)))
        return pixels - noise / 16

    @torch.no_grad()
    def __call__(self, image: Image) -> Image:
        return to_images(self._generate(to_tensor([image])))[0]
