"""`Frame` and `Footage`: what every kind of footage is read as."""

import logging
from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import NamedTuple

from tsr_perception.common.errors import InputError
from tsr_perception.inputs.encodings import RawFrame
from tsr_perception.inputs.measurements import Measurement

log = logging.getLogger(__name__)

# A frame, its stamp and its source; or why not; or what the vehicle measured before the next one.
Read = tuple[RawFrame, float, str] | InputError | Measurement


class Frame(NamedTuple):
    image: RawFrame
    stamp: float
    source: str
    number: int  # Its place in the footage, counting skipped frames too.


@dataclass(frozen=True)
class Footage:
    """Iterate for its frames. One that cannot be read is logged and skipped."""

    path: Path
    files: list[Path]
    count: int | None
    fps: float
    read: Callable[[], Iterator[Read]]
    has_fixes: bool = False

    def __iter__(self) -> Iterator[Frame]:
        return (item for item in self.with_measurements() if isinstance(item, Frame))

    def with_measurements(self) -> Generator[Frame | Measurement, None, None]:
        """The frames, and between them each `Fix` and `Speed` in its turn."""
        any_good, numbers = False, count()
        for read in self.read():
            if isinstance(read, Measurement):
                yield read
            elif not isinstance(read, InputError):
                any_good = True
                yield Frame(*read, next(numbers))
            elif self.count == 1:
                raise read
            else:
                log.warning("skipped frame %d: %s", next(numbers), read)
        if not any_good:
            raise InputError(f"{self.path} has no readable frame; give other footage")
