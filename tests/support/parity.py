import numpy as np


def assert_same_signs(first, second, in_8_bits=0):
    """Each clear sign of either result is in the other, in the same place.

    `in_8_bits`: how far quantising may move a score. Only then may a large box move by over 3 px.
    """
    tolerance = in_8_bits or 0.05
    for one, other in ((first, second), (second, first)):
        for sign in one.signs:
            if sign.verdict == "trusted" and sign.score > 0.7:
                slack_px = max(3, in_8_bits / 2 * (sign.box[3] - sign.box[1]))
                assert any(
                    twin.label == sign.label
                    and abs(twin.score - sign.score) <= tolerance
                    and np.abs(np.subtract(twin.box, sign.box)).max() <= slack_px
                    for twin in other.signs
                ), (sign, other.signs)
