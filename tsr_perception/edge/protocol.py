"""The wire protocol: the service's one RPC, and its MessagePack messages."""

import hashlib
from typing import Annotated

import msgspec
import numpy as np
from msgspec import Meta, Struct

from tsr_perception.bundle.manifest import Manifest
from tsr_perception.common.arrays import Image
from tsr_perception.guard.second_opinion import Opinion
from tsr_perception.stages import cropping

SERVICE, METHOD = "signguard.Edge", "Examine"
FORMAT = 1
MOST_CROPS = 8
NONCE_BYTES = 16
ENVELOPE_BYTES = 1024  # More than all but the pixels take, in a request or a reply.

Nonce = Annotated[bytes, Meta(min_length=NONCE_BYTES, max_length=NONCE_BYTES)]
Side = Annotated[int, Meta(ge=1)]


class Crop(Struct, frozen=True, forbid_unknown_fields=True):
    """Plain pixels, so that no image decoder faces the network."""

    width: Side
    height: Side
    bgr: bytes

    def __post_init__(self) -> None:
        if len(self.bgr) != 3 * self.width * self.height:
            raise ValueError("the pixels do not fit the size")

    @staticmethod
    def of(image: Image, crop_px: int) -> "Crop":
        """A large crop is shrunk just as the networks' input would be, so nothing is lost."""
        if max(image.shape[:2]) > crop_px:
            image = cropping.resize(image, crop_px)
        return Crop(image.shape[1], image.shape[0], image.tobytes())

    def image(self) -> Image:
        return np.frombuffer(self.bgr, np.uint8).reshape(self.height, self.width, 3)


class Request(Struct, frozen=True, forbid_unknown_fields=True):
    dialect: str
    nonce: Nonce
    crops: Annotated[list[Crop], Meta(max_length=MOST_CROPS)]  # None, to test the link.


class Reply(Struct, frozen=True, forbid_unknown_fields=True):
    dialect: str
    nonce: Nonce
    opinions: list[Opinion]


def model_signature(manifest: Manifest) -> str:
    """Both ends must have the same: it covers the format, the labels and the preprocessing."""
    meaning = [label.name for label in manifest.labels], manifest.preprocessing
    return f"{FORMAT}:{hashlib.sha256(msgspec.json.encode(meaning)).hexdigest()[:16]}"


def largest_request(crop_px: int) -> int:
    return MOST_CROPS * 3 * crop_px**2 + ENVELOPE_BYTES


def opinions_in(content: bytes, request: Request, labels: int) -> list[Opinion] | None:
    """None unless `content` is the reply to this very request."""
    try:
        reply = msgspec.msgpack.decode(content, type=Reply)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        return None
    asked = (request.dialect, request.nonce, len(request.crops))
    is_ours = (reply.dialect, reply.nonce, len(reply.opinions)) == asked
    return reply.opinions if is_ours and all(x.class_id < labels for x in reply.opinions) else None
