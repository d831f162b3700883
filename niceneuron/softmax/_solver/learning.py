"""Learn every term's scales inside the one climb: a step in them after each in q."""

import math

import torch
from torch import Tensor

from niceneuron._base.linalg import identity
from niceneuron.softmax._solver.blocks import Problem
from niceneuron.softmax._solver.elbo import (
    Point,
    add_prior,
    evaluate,
    weights_divergence,
)
from niceneuron.softmax._solver.evidence import weigh
from niceneuron.softmax._solver.vmp import State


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
    if problem.noisy or problem.n_groups:
        variances = [local.variance for local in point.locals]
        point = evaluate(problem, *point[:2], point, variances, point.groups) or point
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
