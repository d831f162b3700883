"""Whether Markov chains have mixed: split R-hat and the effective sample size."""

from typing import NamedTuple

import torch
from torch import Tensor

# Quantities measured at once, which bounds the memory.
BATCH = 128
# With 64 half-chains, an R-hat of 1.05 goes with an effective size of about 600.
LARGEST_R_HAT, SMALLEST_SIZE = 1.05, 400


class Mixing(NamedTuple):
    """The worst of each measure, over the quantities and their absolute deviations.

    The deviations are there because chains can agree on a mean and not on a spread.
    """

    r_hat: float
    effective_size: float

    @property
    def sound(self) -> bool:
        """Whether the draws can be believed."""
        return self.r_hat <= LARGEST_R_HAT and self.effective_size >= SMALLEST_SIZE


def mixing(draws: Tensor) -> Mixing:
    """Measure (draws, chains, P) draws, of which there must be four a chain."""
    half = len(draws) // 2
    measures = []
    for batch in draws.split(BATCH, 2):
        halves = torch.cat([batch[:half], batch[-half:]], 1).permute(2, 1, 0)
        centred = (halves - halves.mean((1, 2), keepdim=True)).contiguous()
        measures += [_measure(centred), _measure(centred.abs())]
    r_hat, size = torch.cat(measures, 1)
    return Mixing(r_hat.max().item(), size.min().item())


def _measure(x: Tensor) -> Tensor:
    """Return the R-hat and the effective size, (2, P), of (P, chains, n) draws."""
    _, chains, n = x.shape
    means = x.mean(2, keepdim=True)
    spectrum = torch.view_as_real(torch.fft.rfft(x - means, 2 * n))
    lagged = torch.fft.irfft(spectrum.square().mean(1).sum(2))[:, :n] / n
    within = lagged[:, :1] * n / (n - 1)
    total = lagged[:, :1] + means.var(1)
    correlation = 1 - (within - lagged) / total
    correlation[:, 0] = 1.0
    # Geyer's rule: sums of neighbouring lags are positive and falling, until noise.
    pairs = correlation[:, : n // 2 * 2].unflatten(1, (-1, 2)).sum(2)
    time = 2 * pairs.clamp_min(0.0).cummin(1).values.sum(1) - 1
    return torch.stack(
        [(total / within).sqrt()[:, 0], chains * n / time.clamp_min(0.5)]
    )
