"""Remembers the signs of an earlier drive, from its JSON lines."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path

import msgspec

from tsr_perception.bundle.labels import Plate, meaning
from tsr_perception.common import geodesy
from tsr_perception.common.errors import InputError
from tsr_perception.common.files import HEAD_BYTES
from tsr_perception.results import PassedSign, Position
from tsr_perception.roadmap.driven_path import DrivenPath, Waypoint
from tsr_perception.roadmap.sign_memory import SignFinding, SignMemory, SignPass
from tsr_perception.roadmap.storage import MapWriter, Source
from tsr_perception.track.clock import LONGEST_GAP_S

CREDIT = "the operator's own drive"
# A camera fault is reported some seconds after it begins, so it voids the findings before it.
FAULT_DELAY_S = 10.0
MIN_PLATE_FRAME_COUNT = 2


class _Sign(msgspec.Struct):
    label: str
    verdict: str
    track: int | None = None
    plate_of: int | None = None


class _Line(msgspec.Struct):
    frame: int
    stamp: float = 0.0
    mode_cause: str = ""
    signs: list[_Sign] = []
    position: Position | None = None
    passed: list[PassedSign] = []


def _read_lines(path: Path) -> Iterator[_Line]:
    decoder = msgspec.json.Decoder(_Line)
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        for number, text in enumerate(iter(lambda: file.readline(HEAD_BYTES), ""), 1):
            try:
                yield from [decoder.decode(text)] if text.strip() else ()
            except (msgspec.DecodeError, RecursionError) as error:
                raise InputError(
                    f"{path}, line {number} is no result of `sign-guard run` ({error})"
                ) from error


class _PlateRecovery:
    """Recovers a passed sign's plates from earlier frames, for lines stored without `plates`."""

    def __init__(self) -> None:
        self._counts: dict[int | None, Counter[Plate]] = defaultdict(Counter)

    def add_frame(self, signs: list[_Sign]) -> None:
        for sign in signs:
            if sign.plate_of is not None and 0 <= sign.plate_of < len(signs):
                plate = meaning(sign.label).plate if sign.verdict == "trusted" else None
                self._counts[signs[sign.plate_of].track][plate or "other"] += 1

    def build_pass(self, sign: PassedSign) -> SignPass:
        counts = self._counts.pop(sign.track, Counter())
        recovered = [plate for plate, count in counts.items() if count >= MIN_PLATE_FRAME_COUNT]
        plates = frozenset(recovered if sign.plates is None else sign.plates)
        return SignPass(sign.track, meaning(sign.label), sign.verdict == "trusted", plates)


def add_drive(writer: MapWriter, path: Path, name: str) -> None:
    """Add its trusted signs, and remove those that a working camera found changed or missing."""
    writer.begin_source(Source(name, "drive", CREDIT))
    driven, plates = DrivenPath(), _PlateRecovery()
    memory = SignMemory(writer, driven, None)
    findings: list[tuple[float, SignFinding]] = []
    has_position = has_signs = False
    stamp = math.nan
    for line in _read_lines(path):
        has_gap, stamp = abs(line.stamp - stamp) > LONGEST_GAP_S, line.stamp
        has_fault = line.mode_cause.startswith("camera_")
        has_position |= line.position is not None
        has_signs |= bool(line.signs or line.passed)
        plates.add_frame(line.signs)
        while has_fault and findings and stamp - findings[-1][0] < FAULT_DELAY_S:
            findings.pop()
        if has_gap or has_fault or not line.position:
            writer.add_signs(memory.interrupt())
            continue
        point, distance_m = complex(line.position.longitude, line.position.latitude), 0.0
        if driven:
            distance_m = driven[-1].distance_m + abs(geodesy.offset(driven[-1].point, point))
        driven.add_waypoint(Waypoint(distance_m, point, line.position.way))
        review = memory.update(list(map(plates.build_pass, line.passed)))
        findings += [(stamp, finding) for finding in review.findings]
        writer.add_signs(review.new)
    if not has_position:
        raise InputError(f"{path} has no positions; run that drive with --gnss, or from its bag")
    writer.add_signs(memory.interrupt())
    if has_signs:  # Otherwise nothing shows that the camera could see.
        writer.remove_signs(finding.key for _, finding in findings)
