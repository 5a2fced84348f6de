"""Modules of correlated variables, each gathered around its eigengene, without a p x p array.

Small cores of nearest neighbours are the start. Three steps then repeat until nothing changes:
each variable joins the nearest module if it is near enough, modules that chance could have gathered
are dissolved, and modules that measure the same thing merge.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy import sparse, special

from bayescorr.pairwise.blocks import BLOCK
from bayescorr.pairwise.columns import CorrelationColumns

NONE = -1
MOST_ROUNDS = 40
# The cores are found on at most this many samples.
CORE_SAMPLES = 2000
# A module must hold together by this many standard errors of the noise that was taken off.
NOISE_ERRORS = 2.5


@dataclass(frozen=True)
class Clustering:
    """The data, and the rules for their modules. A labelling has ``NONE`` for no module."""

    columns: CorrelationColumns
    min_size: int
    merge_above: float  # the correlation of two modules, corrected for attenuation
    sure_membership: float  # a correlation with an eigengene that needs to stand out no further
    signed: bool

    def cores(self) -> np.ndarray:
        """Each variable with its nearest neighbours, the tightest first, unless they are taken."""
        step = math.ceil(self.columns.samples.shape[1] / CORE_SAMPLES)
        x = self.columns.of_samples(slice(None, None, step))
        count = min(max(self.min_size // 2, 3), len(x))
        nearest, tightness = np.empty((len(x), count), int), np.empty(len(x))
        for start in range(0, len(x), BLOCK):
            part = slice(start, start + BLOCK)
            r = self._size(x.rows(part))
            for place in range(count):
                nearest[part, place] = best = r.argmax(axis=1)
                tightness[part] = r[np.arange(len(r)), best]
                r[np.arange(len(r)), best] = -2
        labels = np.full(len(x), NONE)
        for variable in np.argsort(-tightness, kind="stable"):
            if (labels[nearest[variable]] == NONE).all():
                labels[nearest[variable]] = variable
        return self.merged(labels, by_noise=False)

    def refined(self, labels: np.ndarray, rounds: int = MOST_ROUNDS) -> np.ndarray:
        """The labelling at which the three steps come to rest."""
        for _ in range(rounds):
            if (labels == NONE).all():
                break
            before, labels = labels, self.merged(self._reassigned(labels))
            if np.array_equal(before, labels):
                break
        return labels

    def _size(self, r: np.ndarray) -> np.ndarray:
        return r if self.signed else np.abs(r)

    def _sums(self, labels: np.ndarray) -> tuple[sparse.csr_array, np.ndarray, np.ndarray]:
        """The weights that sum each module's members, their number, and each variable's sign."""
        x, members = self.columns.samples, np.flatnonzero(labels != NONE)
        shape = labels.max() + 1, len(labels)

        def weights(signs: np.ndarray) -> sparse.csr_array:
            return sparse.csr_array((signs[members], (labels[members], members)), shape)

        signs = np.ones(len(labels), x.dtype)
        if not self.signed:
            first_members = members[np.unique(labels[members], return_index=True)[1]]
            signs = np.sign(np.vecdot(x, x[first_members][labels]))
            for _ in range(2):
                signs = np.sign(np.vecdot(x, (weights(signs) @ x)[labels]))
        return weights(signs), np.bincount(labels[members]), signs

    def merged(self, labels: np.ndarray, by_noise: bool = True) -> np.ndarray:
        """Merge mutual nearest modules that are nearly the same, or that differ only by noise.

        Among m variables, noise can give a contrast up to (1 + sqrt(m / n))^2 times its usual
        variance. Twice the pair's size stands for m, since they were picked from more.
        """
        labels = _renumbered(labels)
        while labels.max() > 0:
            weights, sizes, _ = self._sums(labels)
            between = self._size(self.columns.covariances_of_sums(weights)) / np.outer(sizes, sizes)
            power = np.diag(between).copy()
            within = np.clip((power * sizes - 1) / np.maximum(sizes - 1, 1), 1e-6, 1)
            noise = (1 - within) / sizes
            chance = (1 + np.sqrt(2 * np.add.outer(sizes, sizes) / self.columns.dof)) ** 2
            contrast = np.add.outer(power, power) - 2 * between
            similarity = between / np.sqrt(np.outer(within, within))
            alike = by_noise & (contrast < np.add.outer(noise, noise) * chance) & (similarity > 0.5)
            same = alike | (similarity > self.merge_above)
            np.fill_diagonal(same, False)
            if not same.any():
                break
            own, best = np.arange(len(sizes)), np.where(same, similarity, -1).argmax(axis=1)
            mutual = same.any(axis=1) & (best[best] == own)
            joined = np.append(np.where(mutual, np.minimum(own, best), own), NONE)
            labels = _renumbered(joined[labels])
        return labels

    def _reassigned(self, labels: np.ndarray) -> np.ndarray:
        """Each variable goes to the module with whose other members it correlates most.

        Its gain in log likelihood, -(n/2) log(1 - r^2), must pay for its loading and for picking
        it among all variables. A module's gains together must also pay for its eigengene.

        A weak member must stand out from the non-members, or else be specific: its module must
        explain nearly all of its correlations with the other modules.
        """
        weights, sizes, signs = self._sums(labels)
        products = self.columns.covariances_with_sums(weights)
        between = weights @ products
        squares = np.maximum(np.diag(between), 0)
        errors = self.columns.errors_of_sums(weights)
        beyond_noise = (errors == 0) | (squares - sizes > NOISE_ERRORS * errors)
        r, members = products / np.sqrt(squares + 1e-12), np.flatnonzero(labels != NONE)
        own = members, labels[members]
        others = squares[own[1]] - 2 * signs[members] * products[own] + 1
        r[own] = (products[own] - signs[members]) / np.sqrt(np.maximum(others, 1e-6))
        best = self._size(r).argmax(axis=1)
        membership = np.clip(self._size(r[np.arange(len(r)), best]), 0, 1 - 1e-6)
        cost = np.log(len(labels) / sizes) + np.log(self.columns.dof / 2) / 2
        gain = -self.columns.dof / 2 * np.log1p(-(membership**2)) - cost[best]
        stands_out = np.arctanh(membership) ** 2 > 2 * (cost * _background(r, labels))[best]
        between /= np.sqrt(np.outer(squares, squares) + 1e-12)
        unexplained = np.abs(r - r[np.arange(len(r)), best, None] * between[best]).max(axis=1)
        specific = membership > np.maximum(3 * unexplained, self.sure_membership**2)
        joins = (gain > 0) & (stands_out | specific | (membership > self.sure_membership))
        total, sizes, odds = (
            np.bincount(best[joins], x[joins], len(squares))
            for x in (gain - 1.5, np.ones(len(best)), membership**2 / (1 - membership**2))
        )
        real = (sizes >= self.min_size) & (total > self.columns.dof / 2 * np.log1p(odds))
        real &= beyond_noise
        return _renumbered(np.where(joins & real[best], best, NONE))


def _background(r: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The variance of z among each module's non-members, from the lower quartile of its size.

    In real tables nearly all variables correlate a little with any large module.
    """
    some = slice(None, None, max(len(r) // 2000, 1))
    outside = labels[some, None] != np.arange(r.shape[1])
    ordered = np.sort(np.where(outside, np.abs(r[some]), 1), axis=0)
    quartiles = ordered[outside.sum(axis=0) // 4, np.arange(r.shape[1])]
    return (quartiles / special.ndtri(0.625)) ** 2


def _renumbered(labels: np.ndarray) -> np.ndarray:
    """The same modules, numbered from 0 without gaps."""
    return np.unique(np.append(labels, NONE), return_inverse=True)[1][:-1] - 1
