# %% [markdown]
# # The other bounds
#
# [Message passing](../softmax/message-passing.ipynb#the-tilted-bound) needs
# $\mathbb E[\operatorname{lse}(g)]$, the expected log-sum-exp of
# independent Gaussian scores with means $\mu_c$ and variances $v_c$. We
# replaced it by the tilted bound. Infer.NET and the package offer four
# other stand-ins. Would you ever want one?
#
# Here is how far each of the five lies above the true value, in *nats*, the
# unit of a natural logarithm. There are four scores. The first one's mean
# varies, and the others' are zero. Move the slider to change the scores'
# variance.

# %% tags=["parameters"]
seed = 0

# %% tags=["imports"]
import warnings

import numpy as np
import pandas as pd
import plotnine as p9
import torch
from scipy.optimize import minimize_scalar

from niceneuron.datasets import load_results
from niceneuron.notebook import claim, say, show, slider, table
from niceneuron.plot import PALETTE
from niceneuron.quality import ExperimentalWarning
from niceneuron.softmax import (
    OverdispersionWarning,
    SoftmaxRegression,
    expected_logsumexp,
)

torch.set_default_dtype(torch.float64)

# %% tags=["hide-input"]
NAMES = {
    "tilted": "tilted",
    "log": "log",
    "bohning": "Böhning",
    "bouchard": "Bouchard",
    "taylor": "Taylor",
}
HUES = dict(zip(NAMES.values(), [*PALETTE[:4], PALETTE[7]], strict=True))
# Taylor's expansion warns that it is experimental, as we shall see.
warnings.simplefilter("ignore", ExperimentalWarning)
# Bouchard's bound fits so badly that the counts look too variable.
warnings.simplefilter("ignore", OverdispersionWarning)


def true_value(mu, v):
    """Integrate E[log Z], where Z = sum(exp(g)), on grids.

    log Z is the integral over u of exp(-e^u) - exp(-Z e^u), and the last
    term is a product over the classes, which are independent.
    """
    u, standard = torch.arange(-70, 25, 0.25), torch.linspace(-8, 8, 161)
    weight, product = (-(standard**2) / 2).softmax(0), torch.ones_like(u)
    for g in mu[:, None] + v.sqrt()[:, None] * standard:
        product *= (-(u[:, None] + g).exp()).exp() @ weight
    return 0.25 * ((-u.exp()).exp() - product).sum().item()


def errors(mu, variance):
    v = torch.full_like(mu, variance)
    values = {n: expected_logsumexp(mu, v, b) for b, n in NAMES.items()}
    return pd.Series(values).map(float) - true_value(mu, v)


def plot_errors(frame):
    return (
        p9.ggplot(frame, p9.aes("x", "error", colour="bound"))
        + p9.geom_line(size=0.9)
        + p9.scale_colour_manual(HUES, limits=list(HUES))
    )


def tidy(rows):
    frame = pd.DataFrame(rows).rename_axis(index="bound", columns="x")
    return frame.stack().reset_index(name="error")


def plot_variance(variance):
    rows = {
        first: errors(torch.tensor([first, 0, 0, 0]), variance)
        for first in np.linspace(-6, 8, 29)
    }
    return (
        plot_errors(tidy(rows))
        + p9.geom_hline(yintercept=0, linetype="dashed")
        + p9.expand_limits(y=[-0.3, 3])
        + p9.labs(x="Mean of the first score", y="Error (nats)", colour="")
    )


slider(
    {f"{each:g}": plot_variance(each) for each in (0.1, 0.5, 1, 2, 4)},
    label="Variance",
    start="2",
    alt="Errors of five approximations to the expected log-sum-exp against "
    "the mean of one score. The tilted bound and Taylor's expansion stay "
    "near zero, and the other three lie well above it.",
    size=(6.4, 3.6),
)

# %% [markdown]
# ## Four more ways round the integral
#
# **The log bound** of
# [Blei and Lafferty](../reference/bibliography.md#blei2005)
# applies Jensen's inequality directly, so it is the tilted bound with no
# tilt: $U = \operatorname{lse}(\mu + v/2)$. When one class is far ahead,
# the log-sum-exp is just that class's score, whose mean is $\mu_c$. The
# bound says $\mu_c + v_c / 2$, which is why its error levels off at $v/2$
# on the right of the picture.
#
# **Taylor's expansion** replaces $\operatorname{lse}$ by the parabola that
# fits it at $\mu$. With $\pi = \operatorname{softmax}(\mu)$, the curvature
# there is $A = \operatorname{diag}(\pi) - \pi \pi^\top$. The linear term
# averages to zero, and so do products of different scores, which leaves
#
# $$
# \operatorname{lse}(\mu) + \tfrac12 \sum_c \pi_c (1 - \pi_c)\, v_c.
# $$
#
# This is not a bound, because the curvature away from $\mu$ may be greater.
# You can see its error dip below zero.
#
# **Böhning's bound** uses a curvature that is never exceeded. For any
# direction $u$, the number $u^\top A\, u$ is the variance of $u_c$ when $c$
# is drawn from $\pi$. A variance is at most a quarter of the squared range,
# and that is at most $\tfrac12 \sum_c (u_c - \bar u)^2$, where $\bar u$ is
# the plain average. This sum holds each $u_c^2$ with weight $1 - 1/C$, so
# with $u = g - \mu$ the parabola averages to
#
# $$
# U = \operatorname{lse}(\mu)
#   + \tfrac14 \Big(1 - \frac1C\Big) \sum_c v_c.
# $$
#
# Every class's variance counts in full, even if that class has no chance.
#
# **Bouchard's bound** separates the classes. Pick a level $\alpha$, and now
# let $u_c = g_c - \alpha$. Multiplying out $\prod_c (1 + e^{u_c})$ gives
# $\sum_c e^{u_c}$ and other positive terms, so $\operatorname{lse}(g)$ is
# at most $\alpha + \sum_c \log(1 + e^{u_c})$. Each term of that sum is
# $u/2 + \log(2 \cosh(u/2))$, whose second part is concave in $u^2$. By
# Jensen's inequality we may replace $u^2$ there by its mean, $\xi^2$:
#
# $$
# \begin{aligned}
# U &= \alpha + \sum_c \Big[\frac{\mu_c - \alpha}{2}
#   + \log\Big(2 \cosh \frac{\xi_c}{2}\Big)\Big], \\
# \xi_c^2 &= (\mu_c - \alpha)^2 + v_c.
# \end{aligned}
# $$
#
# We search for the best $\alpha$. The first step threw terms away before
# any averaging, so this bound is loose even when $v = 0$. In return it
# grows only like $\sqrt v$, as the truth does.


# %%
def log_bound(mu, v):
    return (mu + v / 2).logsumexp(-1)


def taylor_expansion(mu, v):
    pi = mu.softmax(-1)
    return mu.logsumexp(-1) + (pi * (1 - pi) * v).sum(-1) / 2


def bohning_bound(mu, v):
    return mu.logsumexp(-1) + (1 - 1 / mu.shape[-1]) * v.sum(-1) / 4


def bouchard_bound(mu, v):
    def at(alpha):
        xi = ((mu - alpha) ** 2 + v).sqrt()
        terms = (mu - alpha) / 2 + torch.logaddexp(xi / 2, -xi / 2)
        return alpha + terms.sum().item()

    return minimize_scalar(at).fun


# %% [markdown]
# ## Which is tightest?
#
# Small errors are easier to see on a logarithmic scale. Below, the means
# are spread evenly from $-2$ to $2$. On the left the variance grows, with
# four classes. On the right the number of classes grows, with variance 1.
# Taylor's error can have either sign, so we draw its size, which dips where
# the sign changes.

# %% tags=["hide-input"]
spread = torch.linspace(-2, 2, 4)
by_v = {v: errors(spread, v) for v in np.logspace(-2, 1.5, 8)}
by_c = {
    C: errors(torch.linspace(-2, 2, C), 1.0) for C in (2, 4, 16, 64, 256)
}
panels = {"Variance": tidy(by_v), "Classes": tidy(by_c)}
frame = pd.concat(panels, names=["panel"]).reset_index("panel")
frame["panel"] = pd.Categorical(frame["panel"], list(panels))
show(
    plot_errors(frame.assign(error=frame["error"].abs()))
    + p9.facet_wrap("panel", scales="free_x")
    + p9.scale_x_log10(labels=lambda ticks: [f"{t:g}" for t in ticks])
    + p9.scale_y_log10()
    + p9.labs(x="", y="Size of the error (nats)", colour=""),
    alt="Errors of the five approximations on logarithmic axes. The tilted "
    "bound's error falls fastest of the bounds as the variance shrinks. "
    "Böhning's and Bouchard's errors grow with the number of classes.",
    size=(6.4, 3.5),
)

# %% tags=["remove-input"]
torch.manual_seed(seed)
mu, v = 2 * torch.randn(4), 4 * torch.rand(4)
ours = {
    "log": log_bound,
    "taylor": taylor_expansion,
    "bohning": bohning_bound,
    "bouchard": bouchard_bound,
}
claim(
    all(
        abs(bound(mu, v) - expected_logsumexp(mu, v, name)) < 1e-6
        for name, bound in ours.items()
    ),
    "The four functions on this page agree with the package's.",
)
draws = (mu + v.sqrt() * torch.randn(250_000, 4)).logsumexp(-1)
claim(
    abs(true_value(mu, v) - draws.mean()) < 4 * draws.std() / 500,
    "The true value, found on grids, agrees with sampling.",
)
by_v, by_c = pd.DataFrame(by_v).T, pd.DataFrame(by_c).T
claim(
    (pd.concat([by_v, by_c]).drop(columns="Taylor") > 0).all(axis=None),
    "The four bounds are above the truth.",
)
slopes = np.log10(by_v.iloc[1] / by_v.iloc[0]) / 0.5
claim(
    np.allclose(slopes[["tilted", "Taylor"]], 2, atol=0.1)
    and np.allclose(slopes[["log", "Böhning"]], 1, atol=0.1),
    "Tilted and Taylor errors shrink like v², log and Böhning like v.",
)
tightest = by_v.drop(columns="Taylor").idxmin(axis=1)
claim(
    (tightest[tightest.index < 5] == "tilted").all()
    and tightest.iloc[-1] == "Bouchard",
    "Tilted is the tightest bound until the variance is large.",
)
many = by_c.iloc[-1]
claim(
    many["log"] < 0.01 and min(many["Böhning"], many["Bouchard"]) > 1,
    "With 256 classes the log bound is close, and Böhning's and "
    "Bouchard's are not.",
)
say(
    f"""The errors of the tilted bound and Taylor's expansion shrink like
$v^2$, and those of the log bound and Böhning's only like $v$. That is what
matters in regression, where $v$ falls as rows arrive. Taylor's expansion is
often the nearest, but with it the ELBO is no longer a lower bound. Of the
bounds, the tilted one is tightest until the variance is huge, when
Bouchard's overtakes it. With 256 classes the tilted bound is
{many["tilted"]:.3f} nats too high, the log bound {many["log"]:.3f} and
Böhning's {many["Böhning"]:.0f}."""
)

# %% [markdown]
# ## Choosing an implementation
#
# One factor can have several implementations. In Infer.NET you choose among
# them with `GivePriorityTo`, and
# [its guide](../reference/bibliography.md#infernet) says that you must do
# so for this model: the default assumes that every score is *stochastic*,
# or uncertain, but the pinned class's is *deterministic*, with variance
# zero. In the package all five accept a variance of zero, and you choose
# with `bound=`. Here is what the choice does to the guide's example. We fit
# it with the guide's model, `SoftmaxRegression.infer_net()`, since the
# package's defaults would pin no class and learn the prior.

# %%
data = load_results("softmax_tutorial")
X, y = data.filter(regex="^x"), data.filter(regex="^y")
fits = {
    bound: SoftmaxRegression.infer_net(
        bound=bound, covariance="mean-field"
    ).fit(X, y)
    for bound in ("tilted", "log", "bohning", "bouchard", "taylor")
}

# %% tags=["hide-input"]
results = pd.DataFrame(
    {
        bound: {
            "ELBO": fit.elbo_,
            "Shift": abs(fit.coef_ - fits["tilted"].coef_).max(),
            "Mean sd": fit.coef_sd_[:-1].mean(),
        }
        for bound, fit in fits.items()
    }
).T.rename_axis("Bound")
bands = ["stable", "stable", "preview", "preview", "experimental"]
table(results.assign(Quality=bands), digits={"ELBO": 1})

# %% tags=["remove-input"]
four = results.drop("taylor")
claim(
    four["ELBO"].idxmax() == four["Mean sd"].idxmax() == "tilted",
    "Of the bounds, tilted has the highest ELBO and the widest posterior.",
)
in_sds = results["Shift"] / results["Mean sd"]["tilted"]
claim(
    in_sds["bouchard"] > 10 and in_sds.drop("bouchard").max() < 0.5,
    "Only Bouchard's bound moves a coefficient by as much as half an sd.",
)

# %% [markdown]
# The shift is the largest change in a coefficient from the tilted fit. A
# loose bound does more than lower the ELBO. The log bound and Böhning's
# exaggerate the cost of variance, so the posterior is narrower. Bouchard's
# is loose by an amount that depends on the means, so it moves them too.
#
# The last column is an idea borrowed from Infer.NET, which gives every
# method a *quality band*. In the package, *stable* means tested against
# independent answers, and *preview* means tested less widely. An
# *experimental* one is known to fail on some problems, and gives an
# `ExperimentalWarning` when first used. Taylor's expansion does well here,
# where the variances are tiny, but an optimiser can exploit its errors when
# they are not.
#
# ## Summary
#
# Keep the tilted bound. The log bound needs no search for a tilt, and is
# nearly as good when no class dominates, as in a large vocabulary.
#
# ## Exercises
#
# ### Exercise 1
#
# Derive the precision of the message for Böhning's bound.
# What is odd about the posterior covariance that it gives?

# %% tags=["solution"]
tau = y.sum(axis=1).to_numpy() * (1 - 1 / y.shape[1]) / 2
S = np.linalg.inv(
    np.eye(X.shape[1]) + (tau * X.T.to_numpy()) @ X.to_numpy()
)
claim(
    np.allclose(fits["bohning"].coef_sd_[:-1], np.sqrt(S.diagonal())),
    "With Böhning's bound, one matrix inverse gives every class's sds.",
)
say(
    r"""$\tau_c = 2 T\, \partial U / \partial v_c = T (1 - 1/C) / 2$, which
does not depend on which classes were seen. One inverse serves every class
and every sweep, but a class seen once is as certain as one seen a thousand
times."""
)

# %% [markdown]
# ### Exercise 2
#
# Take two classes, one pinned and the other with a mean of
# 8 and a variance of 100. How far below the truth is Taylor's expansion?

# %% tags=["solution"]
mu, v = torch.tensor([8.0, 0.0]), torch.tensor([100.0, 0.0])
torch.manual_seed(seed)
truth = (mu + v.sqrt() * torch.randn(250_000, 2)).logsumexp(-1).mean()
say(
    f"""By {truth - taylor_expansion(mu, v):.1f} nats. The log-sum-exp is
almost straight at the mean, so the expansion sees no cost in a variance
that often makes the other class win."""
)

# %% [markdown]
# ### Exercise 3
#
# Build a sixth bound, which is never worse than the tilted
# bound or Bouchard's. Is it a good one to pass messages with?


# %% tags=["solution"]
def best_of_two(mu, v):
    bounds = (expected_logsumexp(mu, v, b) for b in ("tilted", "bouchard"))
    return torch.minimum(*bounds)


v = torch.linspace(1, 30, 291, requires_grad=True)
U = best_of_two(spread.expand(len(v), 4), v[:, None])
(slope,) = torch.autograd.grad(U.sum(), v)
jump = slope.diff().argmin()
claim(
    slope[jump] - slope[jump + 1] > 10 * slope.diff().abs().median(),
    "The slope of the lesser bound jumps where the two cross.",
)
say(
    f"""The lesser of two upper bounds is an upper bound. But with this
page's four classes it changes over at a variance of {v[jump]:.0f}, where
its slope in $v$ jumps from {slope[jump]:.2f} to {slope[jump + 1]:.2f}. A
message's precision is proportional to that slope, so it jumps too, and
sweeps could flip between the two."""
)

# %% [markdown]
# ## Further reading
#
# [Knowles and Minka](../reference/bibliography.md#knowles2011) introduce
# the tilted bound, and compare it with earlier ones.
