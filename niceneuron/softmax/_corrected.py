"""q's means, with a covariance that lets all the classes and terms vary together."""

import torch
from torch import Tensor

from niceneuron._base.linalg import cholesky, identity
from niceneuron.softmax._gaussian import Gaussian
from niceneuron.softmax._grouped import Grouped
from niceneuron.softmax._solver.blocks import Problem
from niceneuron.softmax._solver.curvature import inverse_factors
from niceneuron.softmax._solver.elbo import Point
from niceneuron.softmax._solver.evidence import group_doubt, noise_doubt
from niceneuron.softmax._solver.groups import eliminate
from niceneuron.softmax._solver.survey import Design, covariance_root
from niceneuron.softmax._student import FEWEST, Student

# Past this many degrees of freedom, Student's t is normal.
PLENTY = 1000


def corrected(
    problem: Problem, point: Point, weights: list[Tensor], design: Design | None
) -> Gaussian:
    """Invert H at each block's (C, n) weights, and allow for doubt about the result."""
    prior, mean = problem.prior, point.mean
    noise_sd, own = mean.new_zeros(prior.n_classes), mean[..., None][..., :0]
    freedom = noise_sd + PLENTY
    if problem.noisy:
        freedom, drift = noise_doubt(problem, point)
        classes, rows = problem.scales["classes"], problem.scales["rows"]
        repeats = torch.cat([block.repeats for block in problem.blocks])
        noise_sd = (classes.variance * (rows.variance @ repeats / repeats.sum())).sqrt()
        own = drift[..., None]
    if problem.n_groups:
        return _grouped(problem, point, weights, own, noise_sd, freedom)
    if design:
        root, psus = covariance_root(problem, point, weights, design)
        own, shared = own[..., :0], root.reshape(*mean.shape, -1)
        freedom = torch.full_like(freedom, min(psus, PLENTY))
    else:
        alone, shared = inverse_factors(problem, weights)
        own = torch.cat([alone, own], 2) if problem.noisy else alone
    if problem.noisy or freedom[0] < PLENTY:
        return Student(prior, mean, own, shared, noise_sd, freedom)
    return Gaussian(prior, mean, own, shared)


def _grouped(
    problem: Problem,
    point: Point,
    weights: list[Tensor],
    own: Tensor,
    noise_sd: Tensor,
    freedom: Tensor,
) -> Grouped:
    """Give Student's t the groups' number, less the weights that only they can tell.

    That suits a feature of the group. For one that varies within groups the scale is
    cut, so that its sd is what it was, and its 95% interval nearly so.
    """
    root, follow, given = eliminate(problem, weights)
    sd = problem.group_variance().sqrt()
    moves = (follow / sd).flatten(0, 1)
    # The share of each direction's variance that is due to the groups' effects.
    between = root.T @ (moves.T @ moves) @ root
    spent = between.trace().item() / (len(sd) - 1)
    fewer = freedom.clamp_max(max(problem.n_groups - spent, FEWEST))
    cut = ((1 - 2 / fewer) / (1 - 2 / freedom)).mean().item()
    root = root @ cholesky(between.lerp(identity(between), cut))
    # A larger tau frees the groups' effects, and the weights follow them.
    effects, variances = point.groups.mean.T, len(problem.scales["groups"].variance)
    pulls = (follow * (effects / sd.T**2)[..., None]).sum(0)
    pulls = pulls.sum_to_size(variances, len(root)).T * group_doubt(problem, point)
    root = torch.cat([root, root @ (root.T @ pulls)], 1)
    shared = root.reshape(*point.mean.shape, -1)
    student = problem.prior, point.mean, own, shared, noise_sd, fewer
    return Grouped(*student, sd[:, 0], effects, follow, given)
