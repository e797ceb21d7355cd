"""Ensemble voting: fuses the networks' outputs for a crop into one prediction."""

from dataclasses import replace

import numpy as np

from tsr_perception.common.arrays import Array
from tsr_perception.stages.classification import Evidence, Prediction

# Added to each of the classifier's probabilities. It is easy to fool, so its word is worth odds
# of 50 at most, and less on a crop that looks tampered with.
PLAIN_SMOOTHING = 0.02
# Added to each of the hardened classifier's, which is the less accurate on odd but honest crops.
HARDENED_SMOOTHING = 0.002


def vote(views: Array) -> tuple[Array, Array]:
    """The mean probabilities of the winning views, and each label's share of the votes.

    `views` is views x labels. The most votes win, and then the highest mean confidence.
    """
    choices = views.argmax(1)
    counts = np.bincount(choices, minlength=views.shape[1])
    confidence = np.bincount(choices, views.max(1), views.shape[1])
    winner = (counts + confidence / (len(views) + 1)).argmax()
    return views[choices == winner].mean(0), counts / len(views)


def fuse_guard(plain: Prediction, views: Array, tamper: float) -> Prediction:
    """`views`: the hardened classifier's probabilities on the crop and on each of its ranks."""
    elected, votes = vote(views)
    odds = (elected + HARDENED_SMOOTHING) * (plain.probabilities + PLAIN_SMOOTHING + tamper)
    evidence = Evidence(plain.probabilities, views.mean(0), votes, tamper)
    return replace(plain, probabilities=odds / odds.sum(), evidence=evidence)


def fuse_paper(plain: Prediction, views: Array) -> Prediction:
    """`views`: the classifier's own probabilities on each of the paper's ranks."""
    elected, votes = vote(views)
    return replace(plain, probabilities=elected, evidence=Evidence(elected, None, votes, None))
