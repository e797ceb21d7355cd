"""Detects frame loss in H.264, which FFmpeg conceals by decoding from a wrong reference."""

import re
from collections.abc import Iterator
from contextlib import suppress

_SLICE, _KEY_SLICE, _SEQUENCE_PARAMETERS = 1, 5, 7
_PLAIN_PROFILES = (66, 77, 88)  # Baseline, Main and Extended describe no chroma or scaling.
_HEADER_BYTES = 512


class _Bits:
    """Raises ValueError past the end."""

    def __init__(self, payload: bytes) -> None:
        plain = payload.replace(b"\0\0\3", b"\0\0")
        self._bits, self._at = f"{int.from_bytes(plain, 'big'):0{8 * len(plain)}b}", 0

    def take(self, count: int) -> int:
        self._at += count
        return int(self._bits[self._at - count : self._at], 2)

    def golomb(self) -> int:
        zeros = self._bits.index("1", self._at) - self._at
        return self.take(2 * zeros + 1) - 1


def _units(packet: bytes) -> Iterator[tuple[int, bool, _Bits]]:
    """Each NAL unit's type, whether later frames may refer to it, and its first bits."""
    for start in re.finditer(rb"\x00\x00\x01(.)", packet, re.DOTALL):
        header, payload = start[1][0], packet[start.end() : start.end() + _HEADER_BYTES]
        yield header & 0x1F, bool(header & 0x60), _Bits(payload)


def _skip_scaling_list(bits: _Bits, size: int) -> None:
    scale = 8
    for _ in range(size):
        code = bits.golomb()
        scale = (scale + ((code + 1) // 2 if code % 2 else -code // 2)) % 256
        if not scale:
            return


def _layout(bits: _Bits) -> tuple[int, int]:
    """From the sequence's parameters (H.264, 7.3.2.1): the bits before `frame_num`, and its own."""
    profile, plane_bits = bits.take(24) >> 16, 0
    bits.golomb()
    if profile not in _PLAIN_PROFILES:
        is_444 = bits.golomb() == 3
        plane_bits = 2 * bits.take(1) if is_444 else 0
        bits.golomb()
        bits.golomb()
        has_scaling = bits.take(2) & 1
        for index in range((12 if is_444 else 8) * has_scaling):
            if bits.take(1):
                _skip_scaling_list(bits, 16 if index < 6 else 64)
    return plane_bits, min(bits.golomb() + 4, 16)


class LossDetector:
    """Follows `frame_num`, which counts the frames that others refer to."""

    def __init__(self) -> None:
        self._layout: tuple[int, int] | None = None
        self._last: int | None = None

    def follows_a_loss(self, packet: bytes) -> bool:
        with suppress(ValueError):  # A header that is cut short is the decoder's to refuse.
            for kind, is_reference, bits in _units(packet):
                if kind == _SEQUENCE_PARAMETERS:
                    self._layout = _layout(bits)
                elif kind in (_SLICE, _KEY_SLICE) and self._layout:
                    for _ in range(3):  # The first macroblock, the slice's type, its parameters.
                        bits.golomb()
                    size = 2 ** self._layout[1]
                    number, last = bits.take(sum(self._layout)) % size, self._last
                    self._last = number if is_reference else (number - 1) % size
                    return kind == _SLICE and last is not None and (number - last) % size > 1
        return False
