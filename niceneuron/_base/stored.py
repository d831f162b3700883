"""An estimator's fitted state: whole or absent, and open to later releases."""

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

from sklearn.base import BaseEstimator

#: A pickle that carries no number is in format 1.
FORMAT = 3

Fit = TypeVar("Fit", bound=Callable[..., Any])


def all_or_nothing(fit: Fit) -> Fit:
    """Make ``fit`` start unfitted, and end so if it fails or is interrupted."""

    @wraps(fit)
    def guarded(self: Any, *args: Any, **kwargs: Any) -> Any:
        unfitted = {
            name: value
            for name, value in vars(self).items()
            if not name.endswith("_") and name != "_posterior"
        }
        self.__dict__ = dict(unfitted)
        try:
            return fit(self, *args, **kwargs)
        except BaseException:
            self.__dict__ = unfitted
            raise

    return cast(Fit, guarded)


class Stored(BaseEstimator):
    """An estimator whose pickles say which format they are in."""

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), "_format": FORMAT}

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = dict(state)
        stored = state.pop("_format", 1)
        if stored > FORMAT:
            raise ValueError(
                f"This {type(self).__name__} was saved in format {stored}, and this "
                f"release reads up to format {FORMAT}. Upgrade niceneuron."
            )
        super().__setstate__(self._migrate(state, stored) if stored < FORMAT else state)

    def _migrate(self, state: dict[str, Any], stored_format: int) -> dict[str, Any]:
        """Return today's attributes for those of a pickle in an earlier format."""
        return state
