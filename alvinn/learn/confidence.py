"""Fits the two chances whose product is a trained network's confidence: see pilot/familiarity.py and second_look.py."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from alvinn.learn.examples import Examples
from alvinn.net import Network
from alvinn.net.costs import sigmoid
from alvinn.pilot.familiarity import COMPARISONS, LOOK_SIZE, Clues, Familiarity, clues, look_of
from alvinn.pilot.retina import as_planes, halved
from alvinn.pilot.second_look import Checks, SecondLook
from sim.arrays import Array

WRONG = 0.3  # of full steering: held for a second, such an error takes the van out of its lane
VIEWED = 0.25  # of the pictures that the checks are fitted to; a car is mostly where its teacher was
MIRRORED = 0.15  # of the same. Most roads are then strange, but deceptively alike, and the right answer is still known
BORROWED = 0.01  # an example counts this much for the other light, in case that has few of its own
EXPLAINED = (
    0.2  # the least share of the labels' variance that a trusted network explains; real lessons give 0.6 or more
)
UNLEARNED_LOG_ODDS = -2.0
_LATEST = 12  # pieces of evidence; live, older ones are of weights that have since improved
_BETTER = np.array([1, -1, -1])  # the way in which each of the second look's signs is
_AHEAD, _WHOLE = np.tile(np.arange(16) < 8, 3), np.ones(LOOK_SIZE, bool)  # the blocks of a look that are compared


class Evidence(NamedTuple):
    clues: Clues  # of mildly cluttered views, and of as many decoys
    own: Array  # which of those are views
    looks: Array  # of views without clutter
    signs: Array  # of the second look at spoiled pictures
    right: Array  # whether it steered them rightly
    answers: Array  # (2, views): its steering for views without clutter, and their labels


def gather(examples: Examples, network: Network, checks: Checks, frames: Array, labels: Array) -> Evidence:
    retina, heads, geometry, n = examples.retina, examples.heads, examples.labeller.geometry, len(frames)
    batch = examples.make(frames, labels, mild=True, decoy_count=n)
    outputs = network.predict(batch.x)
    found = clues(batch.light, batch.x, outputs[:, heads.steering], outputs[:, heads.picture])

    (planes, viewed), second_look = examples.views(frames, labels), SecondLook(checks, network, examples.code, geometry)
    looks = look_of(halved(retina.light(planes)))

    def steer() -> tuple[Array, Array]:
        x = retina.inputs(retina.light(planes))
        return second_look(x, network.predict(x)[:, heads.steering])

    # Right is what it answers without the clutter: a label has the teacher's wobble in it, which nothing foretells.
    plain, mirrored = slice(int(n * VIEWED), None), slice(n - round(n * MIRRORED), None)
    planes[plain] = as_planes(frames[plain])
    wanted = steer()[0]
    on_views = np.array([wanted, examples.labeller.steering(viewed["aim"])])[:, : plain.start]
    examples.clutter(planes[: mirrored.start])
    planes[mirrored] = as_planes(frames[mirrored, :, ::-1])
    wanted[mirrored] = 2 * geometry.vehicle.centre - wanted[mirrored]
    answers, signs = steer()
    right = np.abs(answers - wanted) < WRONG * examples.labeller.reach
    return Evidence(found, np.isfinite(batch.steering), looks, signs, right, on_views)


def logistic_regression(terms: Array, truth: Array, share: Array) -> Array:
    """Newton's method. Each example counts by its `share`."""
    weights, ridge = np.zeros(terms.shape[1]), 1e-4  # it keeps the weights finite when the terms separate the two
    for _ in range(8):
        p = sigmoid(terms @ weights)
        curvature = (terms.T * (share * p * (1 - p))) @ terms + ridge * np.eye(len(weights))
        weights -= np.linalg.solve(curvature, terms.T @ (share * (p - truth)) + ridge * weights)
    return weights


def _against_decoys(found: Clues, own: Array, counts: Array) -> tuple[Array, Array]:
    """The road's colour, and the regression. Own road and decoy are equally likely beforehand."""
    colour = counts[own] @ found.colour[own]
    colour /= np.linalg.norm(colour) + 1e-12
    share = counts * np.where(own, 0.5 / counts[own].sum(), 0.5 / counts[~own].sum())
    return colour, logistic_regression(np.column_stack([*found.terms(colour), np.ones(len(own))]), own, share)


def _whiten(looks: Array, used: Array, usual_share: float) -> tuple[Array, Array]:
    whitening = np.zeros((len(used), len(used)), np.float32)
    covariance = np.cov(looks[:, used].T) + 1e-4 * np.eye(used.sum())
    whitening[np.ix_(used, used)] = np.linalg.inv(np.linalg.cholesky(covariance)).T
    mean = looks.mean(axis=0)
    whitening /= max(np.quantile(np.linalg.norm((looks - mean) @ whitening, axis=1), usual_share), 1)
    return whitening, mean @ whitening


def fit_familiarity(evidence: Sequence[Evidence]) -> Familiarity:
    found = Clues(*map(np.concatenate, zip(*(each.clues for each in evidence), strict=True)))
    own, looks = np.concatenate([each.own for each in evidence]), np.concatenate([each.looks for each in evidence])
    lit = found.headlit.astype(float)
    fits = [_against_decoys(found, own, counts + BORROWED) for counts in (1 - lit, lit)]
    usual = [comparison.usual for comparison in COMPARISONS]
    whitenings = map(_whiten, (looks, looks, found.look[own]), (_AHEAD, _WHOLE, _WHOLE), usual)
    return Familiarity(*map(np.array, (*zip(*fits, strict=True), *zip(*whitenings, strict=True))))


def _has_learned(evidence: Sequence[Evidence]) -> bool:
    """Whether its steering on views beats a constant. Few views must show that more clearly."""
    answers, labels = np.hstack([each.answers for each in list(evidence)[-_LATEST:]])
    unexplained = 1 - EXPLAINED - 2 / np.sqrt(len(labels))
    return bool(np.mean((answers - labels) ** 2) < unexplained * labels.var())


def fit_checks(checks: Checks, evidence: Sequence[Evidence]) -> Checks:
    """A bad sign may count for nothing, but never for good."""
    if not _has_learned(evidence):  # such a network always agrees with itself, so no sign would count against it
        return Checks(checks.swing, constant=UNLEARNED_LOG_ODDS)
    signs, right = np.concatenate([each.signs for each in evidence]), np.concatenate([each.right for each in evidence])
    usual, share = signs.mean(axis=0), np.full(len(signs), 1 / len(signs))
    terms = np.column_stack([signs - usual, np.ones(len(signs))])
    while ((fit := logistic_regression(terms, right, share))[:-1] * _BETTER < 0).any():
        terms[:, (fit[:-1] * _BETTER).argmin()] = 0
    *weights, constant = fit.tolist()
    return replace(checks, usual=tuple(usual.tolist()), weights=tuple(weights), constant=constant)
