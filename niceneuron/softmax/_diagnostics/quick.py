"""Checks cheap enough for every fit. Each is for a default that was turned off."""

import numpy as np
from scipy.special import softmax

from niceneuron._base.checks import Array, extreme, some
from niceneuron.softmax._diagnostics.evidence import Data, Finding, Record
from niceneuron.softmax._solver.soundness import MOST_WIDENING

# Counts read by the check of dispersion.
CELLS = 2**15


def check_fit(record: Record, data: Data) -> list[Finding]:
    """Make each check that applies to this model and these data."""
    findings = [convergence(record)]
    if record.raw_scales and data.X.size:
        findings.append(prior_scale(record, data.X, *record.raw_scales))
    sample = data.some_rows(CELLS)
    allowed_for = record.noise_sd is not None or record.clustered
    if not allowed_for and sample.counts.sum(0).max() >= 2:
        means = record.posterior.moments()[0].cpu().numpy()
        scores = sample.X @ means[:, :-1].T + means[:, -1]
        p = softmax(scores + record.group_scores(sample.groups), axis=1).T
        findings.append(dispersion(sample.counts, p, record.classes))
    if not np.isnan(record.widening):
        findings.append(gaussian(record.widening))
    return findings


def convergence(record: Record) -> Finding:
    """Say whether the solver, or the sampler, finished its work."""
    cure = "Raise max_iter, or narrow the prior with prior_scale."
    if record.raw_scales:
        cure = "Raise max_iter, pass standardise=True, or narrow the prior."
    found = Finding("convergence", record.iterations)
    problem = f"The fit had not converged after {record.iterations} iterations."
    if record.mixing and (record.converged or not record.mixing.sound):
        found = Finding("R-hat", record.mixing.r_hat)
        problem = (
            f"The chains have not mixed: R-hat is {found.value:.2f}, and the effective "
            f"sample size is {record.mixing.effective_size:.0f}."
        )
    return found if record.converged else found._replace(problem=problem, remedy=cure)


def dispersion(counts: Array, p: Array, classes: Array) -> Finding:
    """Compare the counts' variance with the multinomial's, overall and by class."""
    totals = counts.sum(0)
    pairs = np.where(totals >= 2, totals * (totals - 1), 0.0)
    expected = totals * p
    variance = expected * (1 - p)
    # A squared residual, less the part of it that one count alone would leave. Its
    # mean is zero and its variance known, even for rare classes and small totals.
    excess = np.square(counts - expected) - counts + p * (2 * counts - expected)
    weight = (pairs > 0) / (variance + 1)
    excess = (excess * weight).sum(1)
    variance *= weight
    noise = 2 * np.square(variance) @ (pairs / np.square(totals))
    usual = variance.sum(1) + 1e-300
    # Two counts of a rare class in one row add about 2 to its excess, so 2^2 is added
    # to each variance. Correlation between the classes can double that of their sum.
    overall = 1 + excess.sum() / usual.sum()
    spread = excess.sum() > 4 * np.sqrt(2 * noise.sum() + 4) and overall > 1.2
    alone = (excess > 6 * np.sqrt(noise + 4)) & (excess > usual)
    if not (spread or alone.any()):
        return Finding("dispersion", overall)
    ratio, which = overall, "The counts"
    if not spread:
        ratio = 1 + excess[alone].sum() / usual[alone].sum()
        which = f"The counts of {some(classes[alone])}"
    return Finding(
        "dispersion",
        ratio,
        f"{which} are overdispersed: they vary {ratio:,.1f} times as much as the model "
        "allows, so its intervals are too narrow.",
        "Pass overdispersion=True.",
    )


def prior_scale(
    record: Record, X: Array, slope_sd: float, intercept_sd: float
) -> Finding:
    """Find the columns whose offset or scale lets the prior overrule the data.

    A column far from zero needs a large intercept to cancel its effect there, which
    the intercept's prior resists. The value is the furthest column's offset, in sds.
    """
    mean, sd = X.mean(0), X.std(0)
    varies = sd > 1e-13 * np.abs(mean)
    offset = varies * np.abs(mean) / np.where(varies, sd, 1.0)
    if record.noise_sd is not None:  # Its intercepts' prior is at the columns' middles.
        offset, mean = np.zeros((2, len(mean)))
    large, _ = extreme(np.hypot(mean, sd), slope_sd)
    # A narrow column, or one so narrow that all the rows say less than the prior.
    span, length = max(slope_sd, 1) * np.array([np.ptp(X, axis=0), sd * len(X) ** 0.5])
    small = varies & ((span < 0.1) | ((span < 1) & (length < 1.5) & (len(X) > 30)))
    bad = np.flatnonzero((offset > 5 * max(intercept_sd, 1)) | large | small)
    if not len(bad):
        return Finding("prior scale", offset.max())
    names, first = [record.features[j] for j in bad], X[:, bad[0]]
    return Finding(
        "prior scale",
        offset.max(),
        f"The offset or scale of column {some(names)} defeats the prior. "
        f"{some(names[:1])} has a mean of {first.mean():.3g} and an sd of "
        f"{first.std():.3g}, where the prior expects about 0 and 1.",
        "Pass standardise=True.",
    )


def gaussian(widening: float) -> Finding:
    """Say whether the Gaussian is sound."""
    if widening <= MOST_WIDENING:
        return Finding("Gaussian", widening)
    return Finding(
        "Gaussian",
        widening,
        "The posterior may be far from Gaussian, as when classes are separable or a "
        f"row lies far out. An interval may need to be up to {widening:,.1f} times as "
        "wide.",
        'Pass inference="auto".',
    )
