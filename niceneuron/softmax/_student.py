"""The posterior when its variance is itself an estimate."""

from dataclasses import dataclass

import numpy as np
import torch
from scipy.special import chdtri, stdtrit
from torch import Tensor

from niceneuron.softmax._gaussian import Gaussian, even_normals
from niceneuron.softmax._posterior import Posterior

# Student's t needs this many degrees of freedom to have a variance.
FEWEST = 3


@dataclass(frozen=True)
class Student(Gaussian):
    """Student's t for the weights, whose scale matrix is the Gaussian's covariance.

    Predictions are for a new row, with noise of its own.
    """

    noise_sd: Tensor
    """(C,), and zero if there is no noise."""
    freedom: Tensor
    """(C,): the degrees of freedom of each class's weights, at least 3."""

    @property
    def scatter(self) -> Tensor | None:
        return self.noise_sd if self.noise_sd.any() else None

    def _freedom(self, against: int | None) -> Tensor:
        """Return those of each weight as it is stated, (C, 1) or (C, K + 1)."""
        freedom = self.freedom[:, None]
        if against is None or (freedom == freedom[0]).all():
            return freedom
        variance = super().moments()[1].square()
        doubt = variance / freedom
        return (variance + variance[against]) / (doubt + doubt[against])

    def moments(self, against: int | None = None) -> tuple[Tensor, Tensor]:
        mean, scale = super().moments(against)
        return mean, scale * (1 - 2 / self._freedom(against)).rsqrt()

    def interval(self, level: float, against: int | None) -> tuple[Tensor, Tensor]:
        mean, scale = super().moments(against)
        quantile = stdtrit(self._freedom(against).cpu().numpy(), (1 + level) / 2)
        reach = scale * scale.new_tensor(quantile)
        return mean - reach, mean + reach

    def _stretch(self, draws: Tensor, mean: Tensor, uniform: np.ndarray) -> Tensor:
        """Give t's tails to (any, C, n) normal draws, centred over the classes.

        The classes share each draw's ``uniform``, as if all their noise were larger
        or smaller than was learnt.
        """
        freedom = self.freedom.cpu().numpy()[:, None]
        # The quantile function is slow, but smooth in 1 / sqrt(freedom).
        grid = np.linspace(1e-3, 0.6, 32)
        table = -np.log(chdtri(grid[:, None] ** -2, uniform) * grid[:, None] ** 2) / 2
        place = (freedom[:, 0] ** -0.5 - grid[0]) / (grid[1] - grid[0])
        below, part = place.astype(int), place[:, None] % 1
        factor = np.exp((1 - part) * table[below] + part * table[below + 1])
        draws = draws - mean
        draws.sub_(draws.mean(1, keepdim=True)).mul_(draws.new_tensor(factor))
        return draws.sub_(draws.mean(1, keepdim=True)).add_(mean)

    def sample(self, n: int, seed: int) -> Tensor:
        draws = super().sample(n, seed).permute(2, 1, 0)
        mean = self.prior.fill(self.mean)
        mean = self.prior.weights(mean - self.prior.origin() @ mean).T[..., None]
        uniform = np.random.default_rng(seed).uniform(size=n)
        return self._stretch(draws, mean, uniform).permute(2, 1, 0)

    def expand(self, X: Tensor) -> Tensor:
        return Posterior.expand(self, X)  # Noise is seldom small enough.

    def fixed_draws(self, n: int) -> Tensor:
        draws = super().fixed_draws(n)
        n = draws.shape[2]
        # Each class's noise, and the stretch, takes every quantile once. Shuffling
        # the draws keeps them independent of the weights'.
        ranks = even_normals(len(self.freedom) + 1, n).argsort(1).argsort(1)
        uniform = (ranks.numpy()[:, np.random.default_rng(0).permutation(n)] + 0.5) / n
        draws = self._stretch(draws, draws.mean(2, keepdim=True), uniform[0])
        noise = torch.special.ndtri(draws.new_tensor(uniform[1:]))
        intercept = draws[self.prior.size - 1]
        intercept += noise * self.noise_sd[:, None] / self.prior.intercept_scale
        return draws
