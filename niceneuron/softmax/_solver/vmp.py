"""Climb the ELBO to the fixed point of variational message passing.

:func:`init` and :func:`step` are pure. When to stop is for ``stopping`` to say.
"""

import math
from typing import NamedTuple

from niceneuron._base.linalg import invert
from niceneuron.softmax._solver.blocks import Problem, thin
from niceneuron.softmax._solver.elbo import Point, evaluate
from niceneuron.softmax._solver.start import first_point
from niceneuron.softmax._solver.steps import Step, message_step, newton_step

# A fit to many rows starts from a rough fit to one row in this many.
THINNING = 8


class State(NamedTuple):
    """Where the climb stands."""

    point: Point
    slope: float = math.inf
    """The squared length of the last step, in posterior sds."""
    effort: int = 0
    """The most that a Newton step has taken. It is 0 while message steps work."""
    damping: float = 0.0
    """For the next Newton step."""
    stuck: bool = False
    """Whether no part of the last step raised the ELBO."""


def init(problem: Problem) -> State:
    """Return the state before the first step."""
    if problem.noisy or problem.n_groups:  # Messages do not allow for these.
        return State(first_point(problem), effort=1)
    if problem.n_rows < THINNING * max(500, 10 * problem.n_weights):
        return State(first_point(problem))
    few = problem._replace(blocks=thin(problem.blocks, THINNING))
    rough = init(few)
    for _ in range(20):
        rough = step(few, rough)
        if rough.slope < 9 * THINNING:  # Three of the thinned rows' own sds.
            break
    point = evaluate(problem, rough.point.mean, invert(rough.point.precision))
    return State(point or first_point(problem))


def step(problem: Problem, state: State) -> State:
    """Take a message step for as long as those work well, and then a Newton step."""
    if not state.effort:
        move = message_step(problem, state.point)
        # The steps must shrink, and quickly once they are within one sd.
        shrinks = 0 <= move.slope < (0.1 if state.slope < 1 else 1) * state.slope
        if shrinks and (point := _attempt(problem, state.point, move, 1.0)):
            return State(point, move.slope)

    accuracy = min(0.3, max(state.slope**0.25, 0.01))
    move = newton_step(problem, state.point, accuracy, state.effort, state.damping)
    effort = max(state.effort, move.effort)
    for halvings in range(60):
        if point := _attempt(problem, state.point, move, 0.5**halvings):
            damping = _next_damping(state, point, move, halvings)
            return State(point, move.slope, effort, damping)
    return State(state.point, move.slope, effort, stuck=True)


def _attempt(problem: Problem, point: Point, move: Step, length: float) -> Point | None:
    """Go so far along a step, if the ELBO rises by a fair share of what it promised."""
    if move.slope < 1e-14:  # Too short to be worth a sweep over the rows.
        return point
    mean = point.mean.add(move.mean, alpha=length)
    covariance = point.covariance.add(move.covariance, alpha=length)
    groups = point.groups
    if move.groups is not None:
        groups = groups._replace(
            mean=groups.mean.add(move.groups.mean, alpha=length),
            variance=groups.variance.add(move.groups.variance, alpha=length),
        )
    trial = evaluate(problem, mean, covariance, point, move.variances, groups)
    promised = 0.1 * length * move.slope - point.rounding
    return trial if trial and trial.elbo - point.elbo >= promised else None


def _next_damping(state: State, point: Point, move: Step, halvings: int) -> float:
    """Damp more after a step that went much too far, and less after a full one.

    The ELBO's last rise per weight sets the scale, so the damping fades as the climb
    ends. It stops altogether after a step that was tiny.
    """
    gain = (point.elbo - state.point.elbo) / (
        point.mean.numel() + point.groups.mean.numel()
    )
    if gain <= 0 or move.slope < max(1e-3, point.rounding):
        return 0.0
    if halvings >= 2:
        return max(3 * state.damping, 4 * gain)
    return state.damping if halvings else min(state.damping / 3, 10 * gain)
