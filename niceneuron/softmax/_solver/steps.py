"""Two ways to improve q: by messages, which is cheap, and by Newton's method."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import torch
from torch import Tensor

from niceneuron._base.linalg import identity, invert
from niceneuron.softmax._scores import rebalance
from niceneuron.softmax._solver.blocks import Block, Problem, total
from niceneuron.softmax._solver.curvature import (
    FEW_WEIGHTS,
    MAX_EFFORT,
    Solve,
    best_solver,
    exact_solver,
    rough_solver,
)
from niceneuron.softmax._solver.elbo import Local, Point, score_variances, separate


class Step(NamedTuple):
    """A change to the means and the covariances."""

    mean: Tensor
    covariance: Tensor
    slope: float
    """The ELBO's rate of change along it: its squared length in posterior sds."""
    effort: int = 0
    """The iterations of conjugate gradients that a Newton step took."""
    variances: list[Tensor] | None = None
    """The scores' variances at its far end, if they are known."""


def _dot(a: Tensor, b: Tensor) -> float:
    return a.reshape(-1).dot(b.reshape(-1)).item()


def _rows(problem: Problem, point: Point) -> Iterator[tuple[Block, Local]]:
    return zip(problem.blocks, point.locals, strict=True)


def _response(local: Local, shift: Tensor) -> Tensor:
    """How the expected counts change when the scores shift, which is overwritten."""
    change = rebalance(shift.mul_(local.curvature), local.curvature)
    return rebalance(change, local.curvature) if local.saturated else change


def _push(problem: Problem, point: Point, shifts: Iterable[Tensor]) -> Tensor:
    """How much the gradient in the means falls when each block's scores shift."""
    pairs = zip(_rows(problem, point), shifts, strict=True)
    push = total(_response(local, shift) @ b.features.T for (b, local), shift in pairs)
    return problem.prior.take(push)


def message_step(problem: Problem, point: Point) -> Step:
    """Take the covariances from the messages, then a Newton step in the means."""

    def hessian(mean: Tensor) -> Tensor:
        means = problem.prior.fill(mean)
        return mean + _push(
            problem, point, (means @ b.features for b in problem.blocks)
        )

    covariance = invert(point.precision) - point.covariance
    variances = score_variances(problem, point.covariance + covariance)
    pairs = zip(variances, point.locals, strict=True)
    shifts = ((new - local.variance).mul_(local.coupling) for new, local in pairs)
    target = point.gradient - _push(problem, point, shifts)
    if problem.n_weights <= FEW_WEIGHTS // 3:  # Only then is forming H the quicker.
        mean = exact_solver(problem, [local.curvature for local in point.locals])(
            target
        )
    else:
        solve = rough_solver(problem.prior, point.messages)
        mean, _ = _conjugate_gradients(hessian, solve, target, accuracy=0.01)
    excess = torch.cholesky_inverse(point.root) - point.precision
    slope = (
        _dot(point.gradient, mean) + _dot(excess, covariance) * problem.contrasts / 2
    )
    return Step(mean, covariance, slope, variances=variances)


def _damped(block: Block, local: Local, means: Tensor, damping: float) -> Local:
    """Add curvature where a class is so improbable that Newton's method sees none.

    A score that lies s below its rivals has the curvature exp(-s), so a step feels
    free to raise it by far more than s. Charging ``damping / s^2``, as a log barrier
    would, holds each score to its own room for movement. The tilted bound's
    curvature never passes 1 / variance, so the charge does not either.
    """
    scores = (means @ block.features).addcmul_(local.coupling, local.variance)
    room = (1 - scores.log_softmax(0)).square_()
    extra = room.div_(damping).add_(local.variance / block.totals).reciprocal_()
    return local._replace(curvature=extra.add_(local.curvature))


def newton_step(
    problem: Problem, point: Point, accuracy: float, effort: int, damping: float
) -> Step:
    """Take a Newton step in the means and the covariances together.

    ``accuracy`` is the relative error allowed in solving for it. The more ``effort``
    earlier steps took, the more is spent on preconditioning this one. ``damping``
    shortens it where its quadratic model is least safe.
    """
    fill, take = problem.prior.fill, problem.prior.take
    if damping:
        means = fill(point.mean)
        damped = [_damped(*pair, means, damping) for pair in _rows(problem, point)]
        point = point._replace(locals=damped)
    solve = best_solver(problem, [local.curvature for local in point.locals], effort)
    root, count = point.root, point.mean.numel()

    # A vector holds a change of the means, then E for a change root E root' of the
    # covariances. That makes the curvature of the entropy in E half the identity.
    # Damping adds to it, since an eigenvalue below -1 would leave no covariance.
    stiffness = problem.contrasts / 2 + damping

    def split(x: Tensor) -> tuple[Tensor, Tensor]:
        return x[:count].view(point.mean.shape), x[count:].view(root.shape)

    def join(mean: Tensor, whitened: Tensor) -> Tensor:
        return torch.cat([mean.flatten(), whitened.flatten()])

    def whiten(on_covariance: Tensor) -> Tensor:
        return root.mT @ separate(take(on_covariance)) @ root

    def shifts(whitened: Tensor) -> Iterator[Tensor]:
        change = fill(root @ whitened @ root.mT)
        for block, local in _rows(problem, point):
            yield block.variances(change).mul_(local.coupling)

    def hessian(x: Tensor) -> Tensor:
        mean, whitened = split(x)
        means = fill(mean)
        on_mean, on_covariance = means.clone(), torch.zeros_like(point.messages)
        pairs = zip(_rows(problem, point), shifts(whitened), strict=True)
        for (block, local), shift in pairs:
            change = _response(local, shift.addmm_(means, block.features))
            on_mean.addmm_(change, block.features.T)
            on_covariance += block.gram(change.mul_(local.coupling))
        return join(
            take(on_mean), whiten(on_covariance).add_(whitened, alpha=stiffness)
        )

    def precondition(r: Tensor) -> Tensor:
        on_mean, whitened = split(r)
        if effort <= 10 and count > FEW_WEIGHTS:
            return join(solve(on_mean), (whitened + whitened.mT) / (2 * stiffness))
        # Allow for the pull between them: the means, the covariances, the means.
        means = fill(solve(on_mean))
        pull = total(
            block.gram(_response(local, means @ block.features).mul_(local.coupling))
            for block, local in _rows(problem, point)
        )
        whitened = whitened - whiten(pull)
        whitened = (whitened + whitened.mT) / (2 * stiffness)
        return join(solve(on_mean - _push(problem, point, shifts(whitened))), whitened)

    excess = identity(root) - root.mT @ point.precision @ root
    gradient = join(point.gradient, excess * (problem.contrasts / 2))
    x, iterations = _conjugate_gradients(hessian, precondition, gradient, accuracy)
    mean, whitened = split(x)
    # The slope is negative only by rounding error, and its size is then that error.
    return Step(mean, root @ whitened @ root.mT, abs(_dot(gradient, x)), iterations)


def _conjugate_gradients(
    matrix: Solve, precondition: Solve, target: Tensor, accuracy: float
) -> tuple[Tensor, int]:
    """Solve ``matrix(x) = target`` roughly, and count the iterations.

    Every iterate is a direction of ascent.
    """
    x, residual = torch.zeros_like(target), target.clone()
    direction = precondition(residual)
    size, gained = _dot(residual, direction), 0.0
    for count in range(1, MAX_EFFORT + 1):
        product = matrix(direction)
        curvature = _dot(direction, product)
        if curvature <= 0 or size <= 0:
            return (x if gained else direction), count
        x.add_(direction, alpha=size / curvature)
        residual.sub_(product, alpha=size / curvature)
        gained += size * size / curvature
        guess = precondition(residual)
        size, previous = _dot(residual, guess), size
        if size < accuracy**2 * gained:
            return x, count
        direction = guess.add_(direction, alpha=size / previous)
    return x, count
