"""Type aliases for the arrays and regions that pass between stages."""

from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]
Image = NDArray[Any]  # height x width x 3, uint8, BGR
Boxes = NDArray[Any]  # n x 4: left, top, right, bottom; right and bottom exclusive
Region = tuple[int, int, int, int]
