"""Posterior predictive checks: do data simulated from the fit resemble the real?"""

import numpy as np
import pandas as pd
import torch
from scipy import sparse
from scipy.special import softmax

from niceneuron._base.checks import Array, some
from niceneuron.softmax._diagnostics.evidence import Data, Finding, Record, scattered
from niceneuron.softmax._grouped import Grouped

REPLICATES = 200
CELLS = 2**15
BINS, MOST_COLUMNS = 5, 50
# A check fails if fewer than this share of the replicates fit as badly as the data.
RARE = 0.01


def check_predictions(record: Record, data: Data) -> list[Finding]:
    """Return each check, whose value is the share of replicates that fit worse.

    ``spread`` compares single rows' counts with their expectations. ``shape`` adds up
    the residuals in bins of each feature, and takes the feature that fits worst.
    """
    X, counts, repeats, groups = data.some_rows(CELLS)
    totals = counts.sum(0)
    trials = np.maximum(totals.round(), 1).astype(np.int64)
    # A row of shares stands for one label, and a weight scales real and simulated
    # counts alike.
    counts, weights = (counts * trials / totals).T, repeats * totals / trials
    columns = scattered(MOST_COLUMNS, X.shape[1])
    bins = _bins(X[:, columns], weights)
    posterior = record.posterior
    rows = torch.tensor(X.copy(), device=posterior.prior.free.device)
    p = posterior.predict(rows, 256).cpu().numpy()
    expected = trials[:, None] * p
    variance = bins.power(2) @ (expected * (1 - p)) + np.mean(weights**2)

    def misfits(y: Array, mean: Array) -> Array:
        spread = np.square(np.sqrt(y) - np.sqrt(mean)).sum()
        binned = np.square(bins @ (y - mean)) / variance
        return np.append(binned.reshape(-1, BINS * p.shape[1]).sum(1), spread)

    rng, noise = np.random.default_rng(0), record.noise_sd
    pairs = []
    for draw in posterior.sample(REPLICATES, seed=0).cpu().numpy():
        scores = X @ draw[:, :-1].T + draw[:, -1]
        mean = trials[:, None] * softmax(scores, axis=1)
        if noise is not None:
            scores += noise * rng.normal(size=p.shape)
        if isinstance(posterior, Grouped):  # The replicate has new groups.
            sd = posterior.group_sd.cpu().numpy()
            scores += (sd * rng.normal(size=posterior.effects.shape))[groups]
        simulated = rng.multinomial(trials, softmax(scores, axis=1))
        pairs.append([misfits(counts, mean), misfits(simulated, mean)])
    real, fake = np.swapaxes(pairs, 0, 1)

    findings = []
    if trials.max() > 1:
        cure = "Pass overdispersion=True."
        if noise is not None:
            cure = "Look for outlying rows, or for a missing feature."
        problem = "The counts stray further from the fit than simulated ones do."
        findings.append(_verdict("spread", real[:, -1], fake[:, -1], problem, cure))
    if len(columns):
        centre, sd = fake[:, :-1].mean(0), fake[:, :-1].std(0) + 1e-300
        real, fake = ((each[:, :-1] - centre) / sd for each in (real, fake))
        name = some([record.features[columns[real.mean(0).argmax()]]])
        problem = f"The fit misses how the classes vary with {name}."
        cure = f"Try a curve in {name}, such as a spline, or an interaction."
        if findings and findings[0].problem and noise is None:
            cure = findings[0].remedy
        findings.append(_verdict("shape", real.max(1), fake.max(1), problem, cure))
    return findings


def _bins(X: Array, weights: Array) -> sparse.csr_array:
    """Return the (K * BINS, N) weights of the rows in each column's quantile bins."""
    ranks = pd.DataFrame(X).rank(method="dense").to_numpy() - 1
    quantile = (pd.DataFrame(X).rank().to_numpy() - 0.5) * BINS // len(X)
    place = np.where(ranks.max(0) < BINS, ranks, quantile).astype(int)
    rows, columns = np.indices(X.shape).reshape(2, -1)
    entries = weights[rows], (columns * BINS + place.ravel(), rows)
    return sparse.csr_array(entries, shape=(X.shape[1] * BINS, len(X)))


def _verdict(name: str, real: Array, fake: Array, problem: str, cure: str) -> Finding:
    share = float(np.mean(fake >= real))
    found = Finding(f"predictive {name}", share)
    return found._replace(problem=problem, remedy=cure) if share < RARE else found
