"""A regression as earlier releases pickled it, and its migration."""

from typing import Any, NamedTuple

from torch import Tensor

from niceneuron.softmax._gaussian import Gaussian
from niceneuron.softmax._solver.prior import make_prior
from niceneuron.softmax._student import Student

#: Stored, in format 2, as ``niceneuron.softmax._noisy.Noisy``.
Noisy = Student


class Basis(NamedTuple):
    """Stored as ``niceneuron.softmax.design.Basis``."""

    prior_scale: float
    intercept_scale: float
    rotation: Tensor | None


class Posterior(NamedTuple):
    """Stored as ``niceneuron.softmax.posterior.Posterior``."""

    basis: Basis
    mean: Tensor
    own: Tensor
    shared: Tensor


def migrate(
    state: dict[str, Any], stored_format: int, defaults: dict[str, Any]
) -> dict[str, Any]:
    """Give newer options their ``defaults``, and a fit its newer attributes."""
    state = defaults | state
    # Each class's row in the solver, which kept the pinned one last.
    slots = state.pop("_slots", None)
    if "_posterior" not in state:
        return state
    if stored_format == 1:
        (scale, intercept_scale, rotation), mean, own, shared = state["_posterior"]
        shape = len(slots), int(slots.argmax()), state["n_features_in_"]
        prior = make_prior(*shape, scale, intercept_scale, mean.device)
        prior = prior._replace(rotation=rotation)
        # It predicts every row from draws, as it did when it was saved.
        state["_posterior"] = Gaussian(prior, mean, own, shared, tolerance=0.0)
    sd = state["_posterior"].prior.sd().cpu().numpy()
    return state | {"inference_": state["inference"], "prior_sd_": sd}
