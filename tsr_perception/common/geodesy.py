"""Short distances on the WGS 84 ellipsoid, with complex numbers as plane vectors.

A `Geo` is longitude + latitude * 1j, in degrees. An offset is east + north * 1j, in metres.
"""

import cmath
import math

Geo = complex


def metres_a_degree(latitude: float) -> tuple[float, float]:
    """Of longitude and of latitude."""
    angle = math.radians(latitude)
    east = 111_412.84 * math.cos(angle) - 93.5 * math.cos(3 * angle)
    return max(east, 1.0), 111_132.95 - 559.82 * math.cos(2 * angle)


def offset(origin: Geo, point: Geo) -> complex:
    east, north = metres_a_degree(origin.imag)
    step = point - origin
    return complex(math.remainder(step.real, 360) * east, step.imag * north)


def moved(origin: Geo, by: complex) -> Geo:
    east, north = metres_a_degree(origin.imag)
    longitude = math.remainder(origin.real + by.real / east, 360)
    return complex(longitude, origin.imag + by.imag / north)


def angle_between(first: complex, second: complex) -> float:
    """In radians, from 0 to pi."""
    return abs(cmath.phase(first * second.conjugate()))


def heading_deg(direction: complex) -> float:
    """Clockwise from north."""
    return math.degrees(math.atan2(direction.real, direction.imag)) % 360


def direction_of(heading: float) -> complex:
    return cmath.rect(1, math.radians(90 - heading))
