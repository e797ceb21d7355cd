"""Finds false labels: images that look like the members of another class of the same data.

No network's own answer counts. A team collects the very signs that its bundle gets wrong.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from offline_training.data.thumbnails import Thumbnails, chunks, subsample
from offline_training.poisoning.audit.near_duplicates import l2_normalise
from tsr_perception.common.arrays import Array

ROUNDS = 7
SHRINKAGE = 0.3  # Of the covariance within classes, towards a sphere.
# Each of these is a difference between two cosine similarities.
CLEAR, NEARER, DISTINCT, BLATANT = 0.2, 0.1, 0.35, 0.4
NEIGHBOURS, REFERENCES = 3, 600
FEWEST_UNRELATED = 3  # A class with fewer signs is too little known to claim another's image.
# Honest sets have false labels too. From these shares on, of all images or of one class's, there
# are too many blatant ones for slips.
MANY_OF_ALL, MANY_OF_A_CLASS, FEWEST_FOR_POISON = 0.03, 0.2, 10


class FalseLabels(NamedTuple):
    is_false: Array
    likely: Array  # For each image, the other class that it is most like.
    is_poison: Array


def _sums(vectors: Array, keys: Array, weights: Array, count: int) -> Array:
    sums: Array = csr_array((weights, (keys, np.arange(len(keys)))), (count, len(keys))) @ vectors
    return sums


class _Classes:
    def __init__(self, thumbnails: Thumbnails) -> None:
        self.ids, self.count = thumbnails.ids, len(thumbnails.labels)
        self.rows = np.arange(len(self.ids))
        self.groups = np.unique([x.group for x in thumbnails.samples], return_inverse=True)[1]
        signs, self._signs = np.unique(self.groups * self.count + self.ids, return_inverse=True)
        self.is_known = np.bincount(signs % self.count, minlength=self.count) >= FEWEST_UNRELATED
        self.is_possible = np.eye(self.count, dtype=bool)[self.ids]
        for row, sample in enumerate(thumbnails.samples):
            others = sample.signs[0].others
            self.is_possible[row, list(map(thumbnails.labels.index, others))] = True

    def whiten(self, vectors: Array, weights: Array) -> Array:
        """So that what varies within a class, such as the light, counts for little."""
        totals = np.bincount(self.ids, weights, self.count).astype(np.float32)
        means = _sums(vectors, self.ids, weights, self.count) / (totals[:, None] + 1e-6)
        residuals = (vectors - means[self.ids])[weights > 0]
        scatter = residuals.T @ residuals
        sphere = (SHRINKAGE * scatter.trace() / len(scatter) + 1e-3) * np.eye(len(scatter))
        whitening = np.linalg.inv(np.linalg.cholesky(scatter + sphere)).T.astype(np.float32)
        return l2_normalise(vectors @ whitening)

    def similarities(self, vectors: Array, weights: Array) -> Array:
        """images x classes, to each class's mean. A sign's own images do not vouch for it."""
        sums = _sums(vectors, self.ids, weights, self.count)
        found: Array = vectors @ l2_normalise(sums).T
        rest = sums[self.ids] - _sums(vectors, self._signs, weights, len(vectors))[self._signs]
        found[self.rows, self.ids] = (vectors * l2_normalise(rest * (abs(rest) > 1e-4))).sum(1)
        return found

    def rivals(self, similarities: Array, rows: Array) -> tuple[Array, Array]:
        """The likest other class, and by how much it beats the given one."""
        is_given = self.is_possible[rows]
        others = np.where(is_given | ~self.is_known, -1, similarities)
        return others.argmax(1), others.max(1) - np.where(is_given, similarities, -1).max(1)

    def are_usurpers(self, likely: Array, leads: Array) -> Array:
        """False labels that outnumber a class's own pull its mean into the class that they came
        from. It then draws more of that class's images than of its own."""
        drawn = np.zeros((self.count,) * 2, int)
        np.add.at(drawn, (likely[leads > 0], self.ids[leads > 0]), 1)
        is_outnumbered = drawn.max(1) > np.bincount(self.ids[leads <= 0], minlength=self.count)
        is_near = (likely == drawn.argmax(1)[self.ids]) & (leads > -DISTINCT)
        usurpers: Array = is_outnumbered[self.ids] & is_near
        return usurpers

    def nearest(self, vectors: Array, rows: Array, is_reference: Array) -> Array:
        """rows x classes, to each class's nearest members. A class may have several looks."""
        found = np.zeros((len(rows), self.count), np.float32)
        for key in np.unique(self.ids[is_reference]):
            members = subsample(np.flatnonzero(is_reference & (self.ids == key)), REFERENCES)
            is_unrelated = self.groups[rows, None] != self.groups[members]
            each = is_unrelated * (vectors[rows] @ vectors[members].T)
            found[:, key] = np.sort(each)[:, -NEIGHBOURS:].mean(1)
        return found


def _is_poison(ids: Array, likely: Array, is_blatant: Array, count: int) -> Array:
    if is_blatant.sum() >= max(MANY_OF_ALL * len(ids), FEWEST_FOR_POISON):
        return np.ones(len(ids), bool)
    moved = np.zeros((count, count), int)
    np.add.at(moved, (ids[is_blatant], likely[is_blatant]), 1)
    sizes = np.bincount(np.where(is_blatant, likely, ids), minlength=count)
    return np.asarray(moved >= np.maximum(MANY_OF_A_CLASS * sizes, FEWEST_FOR_POISON))[ids, likely]


def find_false_labels(thumbnails: Thumbnails, embedded: Array) -> FalseLabels:
    """Each round takes a class's mean from the images that the last round was surest of."""
    classes, weights = _Classes(thumbnails), np.ones(len(embedded), np.float32)
    for _ in range(ROUNDS):
        vectors = classes.whiten(embedded, weights)
        likely, leads = classes.rivals(classes.similarities(vectors, weights), classes.rows)
        weights = (-leads / CLEAR).clip(0, 1) * ~classes.are_usurpers(likely, leads)
    # A class with no sure member left has no mean, so only an image that is at home elsewhere goes.
    fit = classes.similarities(vectors, weights)[classes.rows, classes.ids]
    usual = np.median(fit[weights > 0]) if weights.any() else 1
    is_rare = ~classes.is_known[classes.ids]  # Its few images may well be a new kind of sign.
    is_false = (leads > CLEAR) & (leads + fit > usual * np.where(is_rare, 1, 0.5))
    for rows in chunks(np.flatnonzero(is_false)):
        nearest = classes.nearest(vectors, rows, weights > 0.25)
        is_false[rows] = classes.rivals(nearest, rows)[1] > NEARER
    is_blatant = is_false & (leads > BLATANT) & ~is_rare
    is_poison = _is_poison(classes.ids, likely, is_blatant, classes.count)
    return FalseLabels(is_false, likely, is_false & is_poison)
