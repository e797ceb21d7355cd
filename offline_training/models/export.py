"""Exports trained networks to ONNX in the runtime's input format, checked against torch."""

import copy
import io
import math
import warnings

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from offline_training.models.networks import LOCATOR_STRIDE, TYPICAL_SIGN_PX, Locator
from tsr_perception.backends.base import CANDIDATES, PIXELS_A_PACK
from tsr_perception.backends.cpu import CpuNetwork, packed_input

OPSET = 17
COARSE = 4
LARGEST_FINE_PX = 140
SMALLEST_COARSE_PX = 80
SUNK = -30.0


def _whole(dividend: Tensor, divisor: Tensor | int) -> Tensor:
    return torch.div(dividend, divisor, rounding_mode="trunc")


class FrameLocator(nn.Module):
    """The locator on a camera's own bytes, at full and at quarter size, with its peaks decoded.

    A row of BGR pixels is read as one channel three times as wide, which saves transposing the
    frame: that would take as long as the rest of the network.
    """

    def __init__(self, locator: Locator) -> None:
        super().__init__()
        self.locator = locator
        filters = locator.stem.weight.detach().permute(0, 2, 3, 1)
        self.bias = nn.Buffer(-0.5 * filters.sum((1, 2, 3)))
        filters = filters / 255**0.5
        self.fine = nn.Buffer(filters.flatten(2)[:, None].contiguous())
        spread = filters.repeat_interleave(COARSE, 2) / COARSE
        self.coarse = nn.Buffer(spread.flatten(2)[:, None].contiguous())

    def _peaks(self, features: Tensor, scale: int) -> tuple[Tensor, Tensor]:
        """Each cell's logit, sunk unless it is a peak; and the head's output."""
        head = self.locator.head(self.locator.body(features))
        log_size = torch.maximum(head[:, 12:16], head[:, 16:])
        if scale == 1:
            fits = log_size <= math.log(LARGEST_FINE_PX / TYPICAL_SIGN_PX)
        else:
            fits = log_size >= math.log(SMALLEST_COARSE_PX / TYPICAL_SIGN_PX / scale)
        logits = functional.pixel_shuffle(head[:, :4], 2)
        least = functional.pixel_shuffle(torch.where(fits, head[:, :4], SUNK), 2)
        peaks = torch.where(least >= functional.max_pool2d(logits, 3, 1, 1), logits, SUNK)
        return peaks.flatten(), head

    @staticmethod
    def _boxes(cells: Tensor, head: Tensor, scale: int) -> Tensor:
        """4 x cells. The head has four cells to each of its places, one after another."""
        rows, columns = head.shape[2:]
        row = _whole(cells, 2 * columns)
        column = cells - row * 2 * columns
        down, across = _whole(row, 2), _whole(column, 2)
        quarter = 2 * (row - 2 * down) + column - 2 * across
        values = head.reshape(5, -1).index_select(1, (quarter * rows + down) * columns + across)
        centres = (values[1:3] + torch.stack([column, row]).float() + 0.5) * (
            LOCATOR_STRIDE * scale
        )
        halves = values[3:].clamp(-2, 2).exp() * (TYPICAL_SIGN_PX * scale / 2)
        return torch.cat([centres - halves, centres + halves])

    def _values(self, frame: Tensor) -> Tensor:
        return frame.float().flatten(2)[None].sqrt()

    def forward(self, frame: Tensor) -> Tensor:
        """1 x height x width x 3, uint8, to CANDIDATES x 5, the most confident first."""
        values = self._values(frame)
        stems = [
            functional.conv2d(
                values, filters, self.bias, (4 * scale, filters.shape[3]), 0, (scale, 1)
            )
            for filters, scale in ((self.fine, 1), (self.coarse, COARSE))
        ]
        (fine, fine_head), (coarse, coarse_head) = map(self._peaks, stems, (1, COARSE))
        # Only the best cells are decoded: for all of them it would take a tenth of the time.
        logits, cells = torch.cat([fine, coarse]).topk(CANDIDATES)
        is_fine = cells < fine.shape[0]
        boxes = torch.where(
            is_fine,
            self._boxes(torch.where(is_fine, cells, 0), fine_head, 1),
            self._boxes(torch.where(is_fine, 0, cells - fine.shape[0]), coarse_head, COARSE),
        )
        return torch.cat([boxes, logits.sigmoid()[None]]).T


def _in_pairs(locator: Locator) -> Locator:
    """A copy that takes the stem's outputs two neighbours at a time, as twice the channels."""
    paired = copy.deepcopy(locator)
    norm, block = locator.body[0], paired.body[2]
    assert isinstance(block, nn.Sequential) and isinstance(block[0], nn.Conv2d)
    paired.body[0] = nn.BatchNorm2d(2 * locator.stem.out_channels)
    state = norm.state_dict().items()
    paired.body[0].load_state_dict({name: x.repeat(2) if x.ndim else x for name, x in state})
    filters = functional.pad(block[0].weight, (1, 0))
    filters = torch.unflatten(filters, 3, (2, 2)).permute(0, 4, 1, 2, 3)
    conv = nn.Conv2d(2 * block[0].in_channels, len(filters), (3, 2), (2, 1), (1, 0), bias=False)
    conv.weight.data = filters.flatten(1, 2).detach()
    block[0] = nn.Sequential(nn.ZeroPad2d((1, 0, 0, 0)), conv)
    return paired.eval()


class PackedLocator(FrameLocator):
    """The same on `packed_input`: integer convolutions are fast only on many channels."""

    def __init__(self, locator: Locator) -> None:
        super().__init__(_in_pairs(locator))
        self.bias = nn.Buffer(self.bias.repeat(2))
        self.fine, self.coarse = (nn.Buffer(self._packed(x)) for x in (self.fine, self.coarse))

    @staticmethod
    def _packed(filters: Tensor) -> Tensor:
        rows, width = filters[:, 0] / 255**0.5, filters.shape[3]
        pairs = torch.cat([functional.pad(rows, (0, width)), functional.pad(rows, (width, 0))])
        return torch.unflatten(pairs, 2, (-1, 3 * PIXELS_A_PACK)).permute(0, 3, 1, 2)

    def _values(self, frame: Tensor) -> Tensor:
        return frame.permute(0, 3, 1, 2).float()


def _to_onnx(model: nn.Module, example: Tensor, names: list[str], axes: dict[int, str]) -> bytes:
    target = io.BytesIO()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)
        warnings.filterwarnings("ignore", "Constant folding")  # ONNX Runtime folds them later.
        torch.onnx.export(
            model.eval(),
            (example,),
            target,  # type: ignore[arg-type]
            input_names=names[:1],
            output_names=names[1:],
            dynamic_axes={names[0]: axes},
            opset_version=OPSET,
            dynamo=False,
        )
    return target.getvalue()


def _noise(*shape: int) -> Tensor:
    return torch.rand(shape, generator=torch.Generator().manual_seed(0))


@torch.no_grad()
def export_locator(locator: Locator) -> bytes:
    whole = FrameLocator(locator)
    traced, other = ((255 * _noise(1, *size, 3)).byte() for size in ((128, 128), (203, 330)))
    model = _to_onnx(whole, traced, ["frame", "candidates"], {1: "height", 2: "width"})
    found, wanted = CpuNetwork(model, 1)(other.numpy()), whole(other)
    np.testing.assert_allclose(found[:, 4], wanted[:, 4], atol=1e-4)
    np.testing.assert_allclose(found[0], wanted[0], atol=0.01)
    return model


@torch.no_grad()
def export_packed_locator(locator: Locator) -> bytes:
    # On these values the rounded roots are exact.
    frame = (255 * _noise(1, 203, 320, 3).round()).byte()
    packed = packed_input(frame[0].numpy(), (0, 0, 320, 203), PIXELS_A_PACK)
    names, axes = ["packed", "candidates"], {1: "height", 2: "packs"}
    model = _to_onnx(PackedLocator(locator), torch.from_numpy(packed[:, :128, :32]), names, axes)
    found = CpuNetwork(model, 1)(packed)
    np.testing.assert_allclose(found[:, 4], FrameLocator(locator)(frame)[:, 4], atol=1e-4)
    return model


@torch.no_grad()
def export_crop_network(network: nn.Module, side_px: int) -> bytes:
    crops = _noise(5, 3, side_px, side_px)
    model = _to_onnx(network, crops[:2], ["crops", "logits"], {0: "count"})
    np.testing.assert_allclose(CpuNetwork(model, 1)(crops.numpy()), network(crops), 1e-3, 1e-3)
    return model
