"""Learn every term's scales inside the one climb: a step in them after each in q.

The weights have a variance for each column. The noise has one for each class, times
one for each row. Each family only says what its :class:`~.scales.Evidence` is.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import pad

from niceneuron._base.linalg import identity, inverse_root
from niceneuron.softmax._solver.blocks import Block, Problem, total
from niceneuron.softmax._solver.curvature import class_covariances
from niceneuron.softmax._solver.elbo import (
    Local,
    Point,
    add_prior,
    evaluate,
    weights_divergence,
)
from niceneuron.softmax._solver.scales import Evidence
from niceneuron.softmax._solver.vmp import State
from niceneuron.softmax._tilt import LOG_FLOOR, complement


def step(problem: Problem, state: State) -> tuple[Problem, State]:
    """Update the scales, unless they have settled."""
    if not problem.scales:
        return problem, state
    before, point = problem.scales, state.point
    evidence = weigh(problem, point)
    after = {name: scales.update(evidence[name]) for name, scales in before.items()}
    if all(scales.settled for scales in after.values()):
        return problem, state
    problem = problem._replace(scales=after)
    if "columns" in before:
        ratio = after["columns"].variance / before["columns"].variance
        problem, point = _stretch(problem, point, ratio.sqrt_()[problem.ties])
    if problem.noisy:
        variances = [local.variance for local in point.locals]
        point = evaluate(problem, *point[:2], point, variances) or point
    # The weights have a new optimum, at an unknown distance.
    return problem, state._replace(point=point, slope=math.inf, stuck=False)


def _stretch(problem: Problem, point: Point, factors: Tensor) -> tuple[Problem, Point]:
    """Restate the same q under a stretched prior. The scores stay, so need no sweep."""
    prior, change = problem.prior.stretched(factors)
    back = torch.linalg.solve_triangular(change, identity(change), upper=True)
    mean, root = point.mean @ back, back.T @ point.root
    messages = change @ point.messages @ change.T
    old, _ = weights_divergence(problem, point.mean, point.root)
    point = point._replace(
        mean=mean,
        covariance=root @ root.mT,
        root=root,
        elbo=point.elbo + old - weights_divergence(problem, mean, root)[0],
        gradient=(point.gradient + point.mean) @ change.T - mean,
        messages=messages,
        precision=add_prior(problem, messages),
    )
    blocks = [b._replace(features=change @ b.features) for b in problem.blocks]
    return problem._replace(prior=prior, blocks=blocks), point


def weigh(problem: Problem, point: Point) -> dict[str, Evidence]:
    """Return the evidence on each family of scales."""
    if problem.noisy:
        cells = list(_cells(problem, point))
        covariance = _covariances(cells)
        evidence = _noise(problem, cells, covariance)
    else:
        covariance, evidence = class_covariances(point.messages), {}
    if problem.ties is not None:
        evidence["columns"] = _columns(problem, point.mean, covariance, problem.ties)
    return evidence


def _columns(
    problem: Problem, mean: Tensor, covariance: Tensor, ties: Tensor
) -> Evidence:
    # C classes have C - 1 contrasts, so each class counts as a little less than one.
    known = (identity(covariance) - covariance)[:, :-1, :-1]
    flat, mean = known.flatten(0, 1), mean[:, :-1]
    sums = torch.stack([known.sum(0), flat.T @ flat]) * (1 - 1 / len(known))
    if (rotation := problem.prior.rotation) is None:
        sums = sums.diagonal(dim1=1, dim2=2)
    else:
        mean, sums = mean @ rotation.T, (rotation @ sums * rotation).sum(2)
    sums = torch.cat([mean.square().sum(0, keepdim=True), sums])
    tied = sums.new_zeros(3, len(problem.scales["columns"].variance))
    return Evidence.of(tied.index_add_(1, ties, sums))


class _Cells(NamedTuple):
    """A block's noise. The tensors are (C, n), and for one sight of each row."""

    block: Block
    local: Local
    variance: Tensor
    precision: Tensor
    """That of the score's other terms, with the noise integrated out."""
    share: Tensor
    """How much of the cell's scatter is noise, and not that of counting."""


def _cells(problem: Problem, point: Point) -> Iterator[_Cells]:
    for block, local, variance in zip(
        problem.blocks, point.locals, problem.noise(), strict=True
    ):
        # An expected count h leaves the precision h / (1 + variance h). For counts
        # near zero that makes the variance too small, against NUTS, and the ELBO's
        # curvature lets it run away. Their geometric mean agrees with NUTS.
        h = local.log_tilt.clamp_min(LOG_FLOOR).exp_() * (block.totals / block.repeats)
        d = h.div_(h * variance + 1).mul_(local.curvature / block.repeats).sqrt_()
        yield _Cells(block, local, variance, complement(d / d.sum(0)) * d, variance * d)


def _covariances(cells: list[_Cells]) -> Tensor:
    own = total(c.block.gram(c.precision * c.block.repeats) for c in cells)
    return class_covariances(own)


def _noise(
    problem: Problem, cells: list[_Cells], covariance: Tensor
) -> dict[str, Evidence]:
    by_class, by_row = [], []
    for block, local, variance, precision, share in cells:
        # As in restricted maximum likelihood, the weights' leverage is taken off.
        leverage = block.variances(covariance).mul_(precision)
        leverage /= 1 - 1 / len(leverage)
        effective = (1 - leverage.clamp_(0, 1)).mul_(variance * precision)
        squares = local.noise.square() / variance
        sums = torch.stack([squares, effective, effective * share])
        by_class.append(sums @ block.repeats)
        by_row.append(sums.sum(1))
    blocks, factors = problem.blocks, problem.scales["rows"].variance
    sums, classes = torch.cat(by_row, 1), total(by_class)
    # The classes' variances set the noise's level, and the rows' only its pattern.
    sums[0] *= factors * (classes[1].sum() + 1) / (classes[0].sum() + 1)
    sums, _ = _among_like_rows(blocks, sums)
    sums[0] /= factors
    return {"classes": Evidence.of(classes), "rows": Evidence.of(sums)}


def _among_like_rows(blocks: list[Block], values: Tensor) -> tuple[Tensor, Tensor]:
    """Pool (any, N) values over the rows that have like features. Add the leverages.

    Row m counts for row n by (h_nm / h_nn)^2, where h is the design's hat matrix. That
    is 1 within each cell of an experiment, and 0 between cells. A row's own residuals
    would not do: it would be trusted for agreeing with the fit, and so narrow it.
    """
    x = torch.cat([block.features for block in blocks], 1)
    repeats = torch.cat([block.repeats for block in blocks])
    gram = x * repeats @ x.T
    z = inverse_root(gram + 1e-6 * identity(gram)).T @ x
    leverage = z.square().sum(0)
    pooled = [(z * (value * repeats) @ z.T @ z * z).sum(0) for value in values]
    return torch.stack(pooled) / leverage.square(), leverage * repeats


def column_doubt(problem: Problem, point: Point, ties: Tensor) -> Tensor:
    """Return (F, D, any) pulls on the weights, one sd of a column's scale in each.

    Raising a log variance by d weakens the prior's pull on those weights by d times
    their means. Times the weights' covariance, that is how far they may move.
    """
    scales, mean = problem.scales["columns"], point.mean[:, :-1]
    evidence = weigh(problem, point)["columns"]
    sds = (2 / (evidence.effective + scales.nu)).sqrt_()
    squares = evidence.squares * (scales.variance > scales.floor)
    # There is no use in more directions than each class has weights.
    _, chosen = squares.topk(min(int(squares.count_nonzero()), mean.shape[1]))
    members = (ties[:, None] == chosen) * sds[chosen]
    if (rotation := problem.prior.rotation) is None:
        return pad(mean[..., None] * members, (0, 0, 0, 1))
    rows = members.any(1)
    pulls = rotation[rows].T @ ((mean @ rotation[rows].T)[..., None] * members[rows])
    return pad(pulls, (0, 0, 0, 1))


def noise_doubt(problem: Problem, point: Point) -> tuple[Tensor, Tensor]:
    """Say what not knowing the noise's variances exactly does to each class's weights.

    It gives them the tails of Student's t. By Satterthwaite's rule the (C,) degrees
    of freedom are the variance's, over the square of the noise's share. The typical
    variance is itself an estimate, so no class has more than all of them together.

    Where counts are small it also moves their means, by the (C, D) sds returned.
    """
    cells, nu = list(_cells(problem, point)), problem.scales["classes"].nu
    covariance = _covariances(cells)
    classes, rows = _noise(problem, cells, covariance).values()
    known = classes.effective * classes.share
    _, leverage = _among_like_rows(problem.blocks, rows.effective[None])
    by_rows = leverage.sum() / (leverage / (rows.effective * rows.share + nu)).sum()
    known = (known + nu).minimum(known.sum()).minimum(by_rows).clamp_min(nu)
    pull = torch.zeros_like(point.mean)
    for block, local, variance, precision, part in cells:
        # A larger variance moves the scores as this shift of their means would.
        shift = (1 - part).square_().mul_(variance * local.coupling).add_(local.noise)
        pull -= shift.mul_(precision * block.repeats) @ block.features.T
    drift = (covariance * pull[:, None]).sum(2) / (1 - 1 / len(pull))
    return (known / classes.share**2).clamp(nu, 1e6), drift * (2 / known).sqrt()[
        :, None
    ]
