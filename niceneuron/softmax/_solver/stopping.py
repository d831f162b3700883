"""Repeat a step until it is short enough."""

import math
from collections.abc import Callable

from niceneuron.softmax._solver import learning, vmp
from niceneuron.softmax._solver.blocks import Problem
from niceneuron.softmax._solver.elbo import Point


def run(
    problem: Problem, tol: float, max_iter: int, report: Callable[[float], object]
) -> tuple[Problem, Point, bool]:
    """Return the problem at its learnt scales, q, and whether they have converged.

    That takes a step shorter than ``tol`` posterior sds. With huge counts rounding
    error may forbid one, so it is also enough that the steps stop shrinking while
    they promise less than the ELBO can show. ``report`` is given each new ELBO.
    """
    state, stalls = vmp.init(problem), 0
    for _ in range(max_iter):
        previous, damped = state.slope, state.damping > 0
        problem, state = learning.step(problem, vmp.step(problem, state))
        report(state.point.elbo)
        if damped:  # The step was short for another reason, and proves nothing.
            continue
        stalls += previous <= state.slope < state.point.rounding
        # Short message steps shrink at a steady rate, so the next can be foreseen.
        steady = not state.effort and state.slope < 1e-6 and previous < math.inf
        foreseen = steady and state.slope**2 < previous * (tol / 10) ** 2
        if state.slope <= tol**2 or foreseen or stalls >= 3:
            return problem, state.point, True
        if state.stuck:
            return (
                problem,
                state.point,
                state.slope < max(100 * state.point.rounding, 1e-6),
            )
    return problem, state.point, False
