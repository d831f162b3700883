"""The posterior when rows come in groups, each with an effect on every score."""

from dataclasses import dataclass, replace

import torch
from scipy.special import ndtri
from torch import Tensor

from niceneuron.softmax._gaussian import even_normals
from niceneuron.softmax._posterior import CHUNK_CELLS
from niceneuron.softmax._student import Student


@dataclass(frozen=True)
class Grouped(Student):
    """The weights, and then each group's effects given them. No class is pinned.

    Groups are numbered from 0, and -1 is a new one, whose effects have their prior.
    """

    group_sd: Tensor
    """(C,)."""
    effects: Tensor
    """(G, C): the means."""
    follow: Tensor
    """(G, C, C * D): they fall by this times the weights' rise above their means."""
    root: Tensor
    """(G, C, C): of their covariance, given the weights."""

    @property
    def scatter(self) -> Tensor:
        return self.noise_sd.hypot(self.group_sd)

    def group_moments(self, against: int | None) -> tuple[Tensor, Tensor]:
        """Return the effects' (G, C) means and sds, stated as the weights are."""
        origin, variances = self.prior.origin(against), []
        spread = self.shared.flatten(0, 1) * (1 - 2 / self.freedom.max()).rsqrt()
        step = CHUNK_CELLS // self.follow[0].numel() + 1
        for follow, root in zip(
            self.follow.split(step), self.root.split(step), strict=True
        ):
            factor = torch.cat([follow @ spread, root], 2)
            variances.append((factor - (origin @ factor)[:, None]).square().sum(2))
        means = self.effects - (self.effects @ origin)[:, None]
        return means, torch.cat(variances).sqrt()

    def group_interval(self, level: float, against: int | None) -> list[Tensor]:
        """Return the effects' (G, C) means, sds, and lower and upper ends."""
        mean, sd = self.group_moments(against)
        reach = ndtri((1 + level) / 2) * sd
        return [mean, sd, mean - reach, mean + reach]

    def offsets(self, groups: Tensor, n: int) -> Tensor | None:
        def make() -> Tensor:
            """Stack the weights' (C * D, n) deviations on (C, n) standard normals."""
            quiet = replace(self, noise_sd=torch.zeros_like(self.noise_sd))
            draws = quiet.fixed_draws(n)[:-1].transpose(0, 1) - self.mean[..., None]
            normals = even_normals(len(draws), draws.shape[2])
            generator = torch.Generator().manual_seed(0)
            order = torch.randperm(draws.shape[2], generator=generator, device="cpu")
            return torch.cat([draws.flatten(0, 1), normals[:, order].to(draws)])

        sources = self._keep(("offsets", n), make)
        groups, places = groups.unique(return_inverse=True)
        factors = torch.cat([-self.follow[groups], self.root[groups]], 2)
        draws = (factors @ sources).add_(self.effects[groups, :, None])
        draws[groups < 0] = self.group_sd[:, None] * sources[-len(self.mean) :]
        return draws[places]
