# %% [markdown]
# # Can we trust the error bars?
#
# The reason to want a posterior, and not just a best guess, is that it says
# how wrong the guess may be. But ours is an approximation. In
# [the last chapter](message-passing.ipynb) three programs agreed on it,
# which shows only that they make the same approximation. When it offers a
# 95% interval, is the truth inside 95% of the time?
#
# Here are two weights from that chapter's 1000-row example. The dots are
# draws from the exact posterior, and each ellipse is meant to hold 95% of
# them. The orange one is the mean-field posterior that we built. In this
# chapter we find out why it is too small, turn it into the blue one, and
# then look for problems on which that is not enough. The model is still the
# guide's, `SoftmaxRegression.infer_net()`, with a fixed prior where the
# package's defaults would learn one.

# %% tags=["parameters"]
repeats = 200  # data sets of each kind, in the coverage experiment
seed = 0

# %% tags=["imports"]
import warnings

import numpy as np
import pandas as pd
import plotnine as p9
import torch
from scipy.stats import norm
from torch.nn.functional import pad

from niceneuron.datasets import load_results
from niceneuron.notebook import claim, say, show, slider, table
from niceneuron.plot import COLOURS
from niceneuron.softmax import ApproximationWarning, SoftmaxRegression

torch.set_default_dtype(torch.float64)

# %% tags=["hide-input"]
mcmc = load_results("mcmc_summary").set_index("case")
stored_draws = load_results("mcmc_draws")
exact = torch.tensor(load_results("mcmc_covariance").to_numpy())


def load_case(name):
    """Return the features with a 1 appended, the counts and prior sd."""
    data = load_results(f"softmax_{name}").astype(float)
    X = data.filter(regex="^x").assign(intercept=1.0).to_numpy()
    y = data.filter(regex="^y").to_numpy()
    scale = float(mcmc.loc[name, "prior_scale"].iloc[0])
    return torch.tensor(X), torch.tensor(y), scale


def package(X, y, scale, **options):
    """Return the package's means and sds of the free weights, in a row."""
    model = SoftmaxRegression.infer_net(scale, scale, **options)
    # Some of these posteriors are far from Gaussian on purpose.
    with warnings.catch_warnings(
        action="ignore", category=ApproximationWarning
    ):
        model.fit(X[:, :-1].numpy(), y.numpy())
    mean = np.c_[model.coef_, model.intercept_][:-1]
    sd = np.c_[model.coef_sd_, model.intercept_sd_][:-1]
    return torch.tensor(mean).flatten(), torch.tensor(sd).flatten()


X, y, _ = load_case("tutorial")
mean, sd = package(X, y, 1.0, covariance="mean-field")
pair = [0, 7]  # the first feature's coefficients in classes 0 and 1
cloud = stored_draws[["tutorial:0:x0", "tutorial:1:x0"]]
cloud = cloud.set_axis(["u", "v"], axis=1)
RADIUS = 2.448  # of the circle that holds 95% of a standard normal


def ellipse(centre, covariance, kind):
    angle = np.linspace(0, 2 * np.pi, 101)
    circle = RADIUS * np.c_[np.cos(angle), np.sin(angle)]
    outline = centre.numpy() + circle @ np.linalg.cholesky(covariance).T
    return pd.DataFrame(outline, columns=["u", "v"]).assign(kind=kind)


def plot_cloud(*ellipses):
    return (
        p9.ggplot(cloud, p9.aes("u", "v"))
        + p9.geom_point(size=0.8, stroke=0, alpha=0.5, colour="#555555")
        + p9.geom_path(p9.aes(colour="kind"), pd.concat(ellipses), size=1.3)
        + p9.scale_colour_manual(COLOURS, guide=None)
        + p9.coord_fixed()
        + p9.labs(x="Coefficient of class 0", y="Coefficient of class 1")
    )


# The package's sds of the two weights and of their difference give the
# corrected covariance.
model = SoftmaxRegression.infer_net().fit(X[:, :-1].numpy(), y.numpy())
u, v = model.coef_sd_[:2, 0] ** 2
apart = model.summary(reference=0).query("term == 'x0'")["sd"].iloc[0]
shared = (u + v - apart**2) / 2
ellipses = {
    "mean field": np.diag(sd[pair].numpy() ** 2),
    "corrected": np.array([[u, shared], [shared, v]]),
}
centre = mean[pair]
names = pd.DataFrame(
    centre.numpy() + np.array([[0.1, -0.1], [-0.04, 0.14]]),
    columns=["u", "v"],
).assign(kind=list(ellipses))
show(
    plot_cloud(*(ellipse(centre, each, k) for k, each in ellipses.items()))
    + p9.geom_text(p9.aes(label="kind", colour="kind"), names, size=12),
    alt="A cloud of draws of two coefficients, stretched along the rising "
    "diagonal. The mean-field ellipse is round and leaves out both ends "
    "of it. The corrected ellipse is long and slanted, and fits it.",
    size=(4.6, 3.8),
)


# %% tags=["remove-input"]
def share_inside(covariance):
    root = np.linalg.cholesky(covariance)
    whitened = np.linalg.solve(root, (cloud - centre.numpy()).T)
    return np.mean(np.hypot(*whitened) < RADIUS)


def against_mcmc(case, mean, sd):
    judge = mcmc.loc[case]
    return judge.assign(
        our_mean=mean.numpy(),
        our_sd=sd.numpy(),
        ratio=sd.numpy() / judge["sd"],
        shift=abs(mean.numpy() - judge["mean"]) / judge["sd"],
    )


first = against_mcmc("tutorial", mean, sd)
claim(
    mcmc["r_hat"].max() < 1.01 and mcmc["ess"].min() > 5000,
    "The reference chains agree, and are worth 5000 independent draws.",
)
claim(
    first["shift"].max() < 0.1 and first["ratio"].max() < 0.9,
    "Mean field has the right means, and every sd over 10% too small.",
)
say(
    f"""The dots come from *Markov chain Monte Carlo* (MCMC), which wanders
among the weights so that in the long run it visits each region in
proportion to its posterior probability. It is slow, but assumes nothing
about the posterior's shape. We stored long runs of
[NumPyro](../reference/bibliography.md#numpyro)'s sampler as our reference.
Mean field has the right centre, but its ellipse holds only
{share_inside(ellipses["mean field"]):.0%} of the draws. Over all
{len(first)} weights its standard deviations (sds) are between
{first["ratio"].min():.2f} and {first["ratio"].max():.2f} of MCMC's."""
)

# %% [markdown]
# ## Why mean field is too narrow
#
# We told $q$ that the classes are independent, so its ellipse cannot slant.
# But it might have grown until it covered the cloud. Why did it shrink to
# fit inside?
#
# Take the kindest case, in which the posterior is exactly Gaussian, with
# mean $w^*$ and precision $H$. Let $q$ give each weight $w_i$ its own
# Gaussian, with mean $\bar w_i$ and variance $s_i$. The divergence is
# $\mathbb E[\log q(w)] - \mathbb E[\log p(w \mid y)]$. Up to constants, the
# first term is $-\tfrac12 \sum_i \log s_i$, and the second is the average
# of $-\tfrac12 (w - w^*)^\top H (w - w^*)$. The weights deviate from their
# means independently, so of their products only the squares survive:
#
# $$
# \begin{aligned}
# \operatorname{KL} = {}& \tfrac12 (\bar w - w^*)^\top H (\bar w - w^*) \\
#   &+ \tfrac12 \sum_i (H_{ii}\, s_i - \log s_i) + \text{const}.
# \end{aligned}
# $$
#
# The first line is least at $\bar w = w^*$, so the means are exact. The
# second is least at $s_i = 1 / H_{ii}$, where the right answer is
# $(H^{-1})_{ii}$. Mean field takes the diagonal and then inverts, when it
# should invert and then take the diagonal. What it gets is the variance
# that $w_i$ would have *if we knew all the other weights*: the width of a
# slice through the cloud, where we wanted the width of its shadow.
#
# The cause is the direction of the divergence. An average under $q$
# punishes $q$ for going where the posterior is not, such as the empty
# corners beside the cloud, and takes little notice of the places that $q$
# fails to go.
#
# None of this would matter if the classes really were independent. They are
# not, because every weight is a comparison with the same pinned class. If
# that class turned up a little too rarely by chance, all the others look
# too likely together. Take a model with no features, and $T$ counts that
# swamp the prior. Then $H = T (\operatorname{diag}(\pi) - \pi \pi^\top)$
# over the free classes, and inverting it gives
#
# $$
# (H^{-1})_{cc} = \frac{1}{T \pi_c} + \frac{1}{T \pi_C}.
# $$
#
# The first term is the class's own uncertainty, and the second, which all
# the classes share, is the pinned class's. Mean field says
# $1 / (T \pi_c (1 - \pi_c))$, which is much too small if the pinned class
# is rare. And both answers fall like $1/T$, so more data never mend the
# ratio.

# %% tags=["remove-input"]
blocks = torch.block_diag(*[torch.ones(6, 6), torch.ones(1, 1)] * 3)
sliced = (exact.inverse() * blocks).inverse().diagonal().sqrt()
claim(
    torch.allclose(sliced, sd, rtol=0.05),
    "Slices through MCMC's posterior give the mean-field sds, to 5%.",
)
pi = torch.tensor([0.5, 0.3, 0.15, 0.05])
counted = torch.tensor([[0.0, 1.0]]), 1e6 * pi[None], 1.0
thin = package(*counted, covariance="mean-field")[1][1::2]
full = package(*counted)[1][1::2]
claim(
    torch.allclose(1e6 * thin**2, 1 / (pi * (1 - pi))[:-1], rtol=0.01)
    and torch.allclose(1e6 * full**2, 1 / pi[:-1] + 1 / pi[-1], rtol=0.01),
    "With a million counts, both variances are as the formulas predict.",
)

# %% [markdown]
# ## The correction
#
# Mean field has good means and bad variances, so we would like to compute a
# variance from means alone. There is a way: to learn how loosely a thing is
# held, push it and see how far it moves. The push is a vector $t$, with an
# entry for each weight. Multiply the posterior by $e^{t \cdot w}$, which
# favours larger $w_i$ where $t_i$ is positive, and fit $q$ again. Below we
# push only the coefficient of class 0, to the left or the right. Watch the
# other one.


# %% tags=["hide-input"]
def pushed_centre(t):
    # The likelihood holds exp(y . g), so moving fractions of a count from
    # the pinned class to class 0 can multiply it by just exp(t w).
    rows = (y[:, 0] > 0) & (y[:, -1] > 0)
    moved, pushed = t * X[rows].pinverse()[0], y.clone()
    pushed[rows, 0] += moved
    pushed[rows, -1] -= moved
    return package(X, pushed, 1.0, covariance="mean-field")[0][pair]


centres = {t: pushed_centre(t) for t in (-30, -15, 0, 15, 30)}
track = pd.DataFrame(torch.stack([*centres.values()]), columns=["u", "v"])
slider(
    {
        str(t): plot_cloud(
            ellipse(at, ellipses["mean field"], "mean field")
        )
        + p9.geom_line(data=track, size=0.8)
        + p9.annotate("point", *at.tolist(), size=3)
        + p9.expand_limits(
            x=(centre[0] + torch.tensor([-0.2, 0.2])).tolist(),
            y=(centre[1] + torch.tensor([-0.18, 0.18])).tolist(),
        )
        for t, at in centres.items()
    },
    label="Push on class 0",
    start="30",
    alt="The mean-field ellipse over the same cloud. As one coefficient is "
    "pushed, the ellipse stays round but slides along the cloud's slant.",
    size=(4.4, 3.4),
)

# %% [markdown]
# The ellipse cannot slant, but its track, the black line, does: nothing
# stops the means from moving together. How far they move is just what we
# need. The pushed posterior's mean is
# $\mathbb E[w\, e^{t \cdot w}] / \mathbb E[e^{t \cdot w}]$, and the
# quotient rule gives its slope at $t = 0$:
#
# $$
# \begin{aligned}
# \frac{\partial \bar w_i}{\partial t_j}
#   &= \mathbb E[w_i w_j] - \mathbb E[w_i]\, \mathbb E[w_j] \\
#   &= \operatorname{Cov}(w_i, w_j).
# \end{aligned}
# $$
#
# This is called *linear response*, and we need not really push. The push
# adds $t$ to the ELBO's gradient in the means. Moving the means by $\delta$
# takes away $H \delta$, where $H$ is the curvature from
# [the Newton step](message-passing.ipynb#why-it-crawls-and-the-cure). So
# they come to rest at $\delta = H^{-1} t$, and the *corrected covariance*
# is $H^{-1}$. The package reports it unless asked for mean field. Here it
# is from the tilts $a$, for a prior whose sd is `scale`.


# %%
def inverse_curvature(X, y, a, scale):
    a = a[:, :-1]  # the free classes
    A = torch.diag_embed(a) - a[:, :, None] * a[:, None, :]
    H = torch.einsum("n,ncd,ni,nj->cidj", y.sum(1), A, X, X)
    H = H.flatten(2).flatten(0, 1)
    return (H + torch.eye(len(H)) / scale**2).inverse()


# %% tags=["hide-input"]
def find_tilts(X, y, w):
    """Repeat the last chapter's updates, with the means held at w."""
    T, K = y.sum(1, keepdim=True), X.shape[1] - 1
    blocks = torch.block_diag(torch.ones(K, K), torch.ones(1, 1))
    mu = pad(X @ w.view(-1, K + 1).T, (0, 1))
    a = mu.softmax(1)
    for _ in range(100):
        tau = (T * a * (1 - a))[:, :-1]
        precision = torch.eye(K + 1) + (tau.T[:, None] * X.T) @ X * blocks
        v = pad(((X @ precision.inverse()) * X).sum(-1).T, (0, 1))
        a = a.lerp((mu + (0.5 - a) * v).softmax(1), 0.25)
    return a


corrected = inverse_curvature(X, y, find_tilts(X, y, mean), 1.0)

# %% tags=["remove-input"]
response = (centres[15] - centres[-15]) / 30
claim(
    torch.allclose(response, corrected[0, pair], rtol=0.05)
    and np.allclose(corrected[pair][:, pair], ellipses["corrected"], 1e-3),
    "Pushing, inverting H and the package all give the same covariance.",
)
say(
    f"""With our example's tilts, from the folded `find_tilts`, this gives
the blue ellipse of the first picture. It holds
{share_inside(ellipses["corrected"]):.0%} of the draws. The price is a
matrix with a row and a column for every weight. When rows and weights are
both very many the package refuses, and offers `covariance="mean-field"`."""
)

# %% [markdown]
# ## Why not just use Laplace?
#
# A Gaussian whose covariance is an inverse curvature should sound familiar.
# Laplace's approximation climbs to the posterior's peak and inverts the
# curvature there. It is our Newton's method with every $v$ set to zero, so
# that the tilts are plain probabilities, and it needs no bound and no
# messages. Have we been wasting our time?


# %%
def log_posterior(w, X, y, scale):  # w is flat, or a batch of those
    scores = pad(X @ w.unflatten(-1, (-1, X.shape[-1])).mT, (0, 1))
    log_likelihood = (y * scores.log_softmax(-1)).sum((-2, -1))
    return log_likelihood - (w**2).sum(-1) / (2 * scale**2)


def laplace(X, y, scale):
    w = torch.zeros((y.shape[1] - 1) * X.shape[1])
    for _ in range(100):
        pi = pad(X @ w.view(-1, X.shape[1]).T, (0, 1)).softmax(1)
        r = (y - y.sum(1, keepdim=True) * pi)[:, :-1].T @ X
        covariance = inverse_curvature(X, y, pi, scale)
        step = covariance @ (r.flatten() - w / scale**2)
        if step.abs().max() < 1e-5:
            break
        height = log_posterior(w, X, y, scale)
        while log_posterior(w + step, X, y, scale) < height:
            step = step / 2  # we overshot the peak
        w = w + step
    return w, covariance


# %% [markdown]
# To compare the methods on hundreds of problems we use a test that needs no
# sampler. Draw weights from the prior, draw data from the weights, fit, and
# see whether each interval contains the weight that we drew. The share that
# do is the *coverage*. Given the data, the weights that made them are a
# draw from the posterior, so the exact 95% intervals would cover 95%,
# however few the data. We try three sizes of problem with a prior sd of 1,
# and then the smallest, which has one label in each row, with a wide prior
# whose sd is 10.

# %% tags=["hide-input"]
KINDS = ["mean field", "Laplace", "corrected"]
WIDE = "30 rows,\nwide prior"
settings = {  # N, K, C, T, and the prior's sd
    "1000 rows": (1000, 6, 4, 10, 1.0),
    "12 classes": (100, 3, 12, 10, 1.0),
    "30 rows": (30, 2, 3, 1, 1.0),
    WIDE: (30, 2, 3, 1, 10.0),
}


def simulate(N, K, C, T, scale):
    w = scale * torch.randn(C - 1, K + 1)
    X = pad(torch.randn(N, K), (0, 1), value=1.0)
    counts = torch.distributions.Multinomial(T, logits=pad(X @ w.T, (0, 1)))
    return X, counts.sample(), w.flatten()


def three_ways(*problem):
    peak, covariance = laplace(*problem)
    return {
        "mean field": package(*problem, covariance="mean-field"),
        "Laplace": (peak, covariance.diagonal().sqrt()),
        "corrected": package(*problem),
    }


def by_method(plot, order):
    return (
        plot
        + p9.scale_x_discrete(limits=list(order)[::-1])
        + p9.scale_colour_manual(COLOURS, limits=KINDS)
        + p9.coord_flip()
    )


torch.manual_seed(seed)
problems = {
    name: [simulate(*sizes) for _ in range(repeats)]
    for name, sizes in settings.items()
}
rows = []
for name, (*_, scale) in settings.items():
    for *data, truth in problems[name]:
        for kind, (estimate, spread) in three_ways(*data, scale).items():
            inside = (estimate - truth).abs() < 1.96 * spread
            rows.append((name, kind, 100 * inside.double().mean().item()))
# One data set's weights tend to miss together, so each counts once.
shares = pd.DataFrame(rows, columns=["setting", "kind", "share"])
shares = shares.groupby(["setting", "kind"])["share"].agg(["mean", "sem"])
shares = shares.fillna(0)
in_order = {"kind": pd.CategoricalDtype(KINDS[::-1])}
dots = shares.reset_index().astype(in_order)
show(
    by_method(
        p9.ggplot(dots, p9.aes("setting", "mean"))
        + p9.geom_hline(yintercept=95, colour="#777777", linetype="dashed")
        + p9.geom_pointrange(
            p9.aes(ymin="mean - 2*sem", ymax="mean + 2*sem", colour="kind"),
            position=p9.position_dodge(0.6),
            size=0.6,
        )
        + p9.labs(x="", y="Coverage (%), ± 2 standard errors", colour=""),
        settings,
    ),
    alt="Coverage of 95% intervals in four settings. Mean field is short "
    "in all four. Laplace and the correction are side by side: at 95% in "
    "three settings, and short of it with the wide prior.",
    size=(6.4, 3.5),
)

# %% tags=["remove-input"]
covered, error = shares["mean"].unstack(), shares["sem"].unstack()
usual, wide = covered.drop(WIDE), covered.loc[WIDE]


def span(column):
    low, high = f"{column.min():.0f}", f"{column.max():.0f}"
    return f"{low}%" if low == high else f"{low}–{high}%"


text = f"""The dashed line marks 95%. With a prior sd of 1, mean field
covers {span(usual["mean field"])} and the correction
{span(usual["corrected"])}."""
if claim(
    usual["corrected"].between(93, 97).all()
    and (covered + 3 * error < 95)["mean field"].all(),
    "At a prior sd of 1 the correction covers 95%, and mean field less.",
):
    text += " So the correction works, even on thirty rows."
if claim(
    abs(covered["Laplace"] - covered["corrected"]).max() < 3
    and (wide + 3 * error.loc[WIDE] < 95).all(),
    "Laplace ties with the correction, and both fail with the wide prior.",
):
    text += """ But Laplace does just as well, and the wide prior
defeats them both."""
say(text)

# %% [markdown]
# ## When the posterior is skewed
#
# Weights drawn from a wide prior are large, and large weights tend to leave
# a class out altogether, or to separate the classes perfectly. To see what
# goes wrong, we compare every weight with MCMC on our example and on three
# awkward problems.
#
# - **Ragged** has a rare pinned class, correlated features that are not
#   centred, and rows with anything from 0 to 100 counts.
# - **Empty class** has four classes, one of which is never seen.
# - **Separated** has thirty labels, which one feature sorts perfectly into
#   three classes, and a prior sd of 10.

# %% tags=["hide-input"]
weights = pd.concat(
    against_mcmc(case, *answer).assign(kind=kind)
    for case in mcmc.index.unique()
    for kind, answer in three_ways(*load_case(case)).items()
).reset_index()
CASES = ["Example", "Ragged", "Empty class", "Separated"]
panels = {"ratio": "Sd ÷ MCMC's", "shift": "Mean's error, in sds"}
names = dict(zip(mcmc.index.unique(), CASES, strict=True))
dots = weights.replace({"case": names})
dots = dots.rename(columns=panels).melt(
    ["case", "kind"], [*panels.values()]
)
order = {"variable": pd.CategoricalDtype([*panels.values()]), **in_order}
show(
    by_method(
        p9.ggplot(
            dots.astype(order), p9.aes("case", "value", colour="kind")
        )
        + p9.geom_point(position=p9.position_dodge(0.7), size=2, alpha=0.6)
        + p9.facet_wrap("variable")
        + p9.scale_y_continuous(breaks=[0, 0.5, 1])
        + p9.labs(x="", y="", colour=""),
        CASES,
    ),
    alt="Each weight against MCMC on four problems. Left, mean-field sds "
    "are well below MCMC's, and the other two methods' are close to it. "
    "Right, Laplace's means are furthest out on the last two problems.",
    size=(6.4, 3.6),
)

# %% [markdown]
# Each dot is a weight. On the left, where 1 is exact, Laplace and the
# correction get the widths about right, and mean field can be out by a
# factor of ten. On the right, where 0 is exact, mean field and the
# correction coincide, since both use VMP's means. Laplace's means go wrong
# on the last two problems, and VMP's on the last. Here is one weight from
# each of the two, with MCMC's draws as a histogram.

# %% tags=["hide-input"]
SKEWED = {
    "empty_class:1:intercept": "Empty class: intercept",
    "separated:0:x0": "Separated: slope",
}
keys = weights[["case", "class", "term"]].astype(str).agg(":".join, axis=1)
by_name = weights.set_index([keys, "kind"])


def bell(name, kind):
    row = by_name.loc[name, kind]
    grid = row["mean"] + row["sd"] * np.linspace(-4, 4, 201)
    density = norm.pdf(grid, row["our_mean"], row["our_sd"])
    return pd.DataFrame({"value": grid, "density": density}).assign(
        weight=SKEWED[name], kind=kind
    )


bells = pd.concat(bell(name, kind) for name in SKEWED for kind in KINDS[1:])
sampled = stored_draws[list(SKEWED)].rename(columns=SKEWED)
show(
    p9.ggplot(sampled.melt(var_name="weight"), p9.aes("value"))
    + p9.geom_histogram(
        p9.aes(y=p9.after_stat("density")), bins=30, fill="#CCCCCC"
    )
    + p9.geom_line(p9.aes(y="density", colour="kind"), bells, size=1)
    + p9.facet_wrap("weight", scales="free")
    + p9.scale_colour_manual(COLOURS)
    + p9.labs(x="Weight", y="Density", colour=""),
    alt="Histograms of two posteriors, each with a longer tail on the "
    "left. Laplace's Gaussian lies to the right of both. The corrected "
    "Gaussian is centred on the first, and nearer to the second.",
    size=(6.4, 3.3),
)

# %% tags=["remove-input"]
worst = weights.groupby(["case", "kind"])["shift"].max().unstack()
empty, separated = worst.loc["empty_class"], worst.loc["separated"]
claim(
    (stored_draws[list(SKEWED)].skew() < -0.1).all(),
    "Both posteriors have their longer tail on the left.",
)
claim(
    empty["Laplace"] > 5 * empty["corrected"]
    and separated["Laplace"] > 2 * separated["corrected"],
    "On both skewed problems, VMP's means are much nearer than Laplace's.",
)
narrow = weights["kind"] == "mean field"
claim(
    weights["ratio"][~narrow].between(0.85, 1.05).all()
    and weights["ratio"][narrow].min() < 0.11,
    "Laplace and the correction get every sd within 15%. Mean field's can "
    "be a tenth of MCMC's.",
)
say(
    f"""The data rule out an intercept at which the empty class would have
been seen, and a slope too gentle to separate the classes. But they have
nothing against a still lower intercept or a still steeper slope, so on that
side only the prior holds the weight in. The posterior is *skewed*, and its
peak is no longer where most of its mass is.

This is where VMP wins. Laplace looks only at the peak, while the ELBO
averages over the whole of $q$, which keeps $q$ away from the side that the
data rule out.
With the empty class, Laplace's worst mean is {empty["Laplace"]:.2f} sds
from MCMC's, and VMP's is {empty["corrected"]:.2f}. With separated classes
the figures are {separated["Laplace"]:.2f} and {separated["corrected"]:.2f}.
That is better, but a Gaussian is symmetric and cannot match a long tail."""
)

# %% [markdown]
# ## Repairing the rest with a sampler
#
# So let us sample after all, and use the Gaussian to make that cheap.
# *Hamiltonian Monte Carlo* treats the weights as a puck on a frictionless
# surface whose height is minus the log posterior. Flick the puck with a
# random momentum $p$, let it slide for a while, and record where it is.
# Repeated, this visits each place in proportion to its probability.
#
# We simulate the slide in a few *leapfrog* steps: drift, feel the slope,
# drift again. An exact slide would conserve the energy, which is the height
# plus $\tfrac12 \|p\|^2$. If ours gains an amount $\Delta$, we accept the
# move only with probability $e^{-\Delta}$, which cancels the error exactly.
#
# The hard part is usually the step size, since a long thin valley needs
# tiny steps and a great many of them. But we know the valley's rough shape.
# Write $w = \bar w + L z$, where $L L^\top$ is the Gaussian's covariance.
# In $z$ the valley is nearly a round bowl of unit width, and random steps
# of up to 0.6 suit every problem here.


# %%
def hmc(log_density, mean, covariance, n):  # mean has a row for each chain
    L = torch.linalg.cholesky(covariance)

    def to_weights(z):
        return mean + (L @ z[..., None])[..., 0]

    def height(z):
        return -log_density(to_weights(z))

    z, draws = torch.zeros_like(mean), []
    for _ in range(n):
        p, step = torch.randn_like(z), 0.6 * torch.rand(len(z), 1)
        new, energy = z, height(z) + (p**2).sum(1) / 2
        for _ in range(5):
            new = (new + step / 2 * p).requires_grad_()
            p = p - step * torch.autograd.grad(height(new).sum(), new)[0]
            new = new.detach() + step / 2 * p
        gain = height(new) + (p**2).sum(1) / 2 - energy
        accept = torch.rand(len(z)) < (-gain).exp()
        z = torch.where(accept[:, None], new, z)
        draws.append(to_weights(z))
    return torch.stack(draws[n // 10 :])  # forget the start


# %% [markdown]
# Any rough Gaussian will do, since it affects only the speed. We take
# Laplace's for the separated classes, and run fifty pucks, or *chains*, as
# one batch.

# %%
problem = load_case("separated")  # X, y and the prior's sd
peak, covariance = laplace(*problem)

torch.manual_seed(seed)
start = peak.repeat(50, 1)
draws = hmc(lambda w: log_posterior(w, *problem), start, covariance, n=200)
draws = draws.flatten(0, 1)  # pool the chains

# %% [markdown]
# The package does the same, starting from the corrected Gaussian, if you
# ask for `inference="mcmc"`. Here is how each method compares with
# NumPyro's long run on the separated classes.

# %% tags=["hide-input"]
answers = {
    "Laplace": (peak, covariance.diagonal().sqrt()),
    "Corrected": package(*problem),
    "Our sampler": (draws.mean(0), draws.std(0)),
    "Package's sampler": package(*problem, inference="mcmc"),
}
judged = {k: against_mcmc("separated", *a) for k, a in answers.items()}
misses = pd.DataFrame(
    [
        (name, each["shift"].max(), (each["ratio"] - 1).abs().max())
        for name, each in judged.items()
    ],
    columns=["Method", "Worst mean", "Worst sd"],
).set_index("Method")
table(misses.rename_axis("Error, in sds"), digits=2)

# One chain for each of the data sets that had the wide prior.
*batch, truth = map(torch.stack, zip(*problems[WIDE], strict=True))
starts = [laplace(X_i, y_i, 10.0) for X_i, y_i, _ in problems[WIDE]]
peaks, covariances = map(torch.stack, zip(*starts, strict=True))
chains = hmc(
    lambda w: log_posterior(w, *batch, 10.0), peaks, covariances, 800
)
low, high = chains.quantile(torch.tensor([0.025, 0.975]), dim=0)
inside = 100 * ((low < truth) & (truth < high)).double().mean(1)
repaired = inside.mean().item()
chance = 2 * inside.std(correction=0).item() / repeats**0.5

# %% tags=["remove-input"]
doubted = []
for case in ("tutorial", "separated"):
    X_i, y_i, scale = load_case(case)
    with warnings.catch_warnings(record=True, action="always") as caught:
        SoftmaxRegression.infer_net(scale, scale).fit(
            X_i[:, :-1].numpy(), y_i.numpy()
        )
    doubted.append(any(w.category is ApproximationWarning for w in caught))
claim(
    doubted == [False, True],
    "The package warns of the separated classes, and not of the example.",
)
agree = claim(
    (misses.iloc[2:] < 0.1).all(axis=None),
    "Both samplers match NumPyro's means and sds to a tenth of an sd.",
)
claim(
    abs(repaired - 95) < chance and repaired > wide["corrected"] + 5,
    "With the wide prior, the sampler covers 95%, to within chance.",
)
say(
    f"""{"What is left of the samplers' errors is chance." if agree else ""}
And on the {repeats} data sets with the wide prior, where the corrected
intervals covered {wide["corrected"]:.0f}%, the middle 95% of our sampler's
draws covers {repaired:.0f}%, give or take {chance:.0f}.

Sampling costs thousands of passes over the data, where VMP takes a dozen or
so. So it is best kept for when a class is absent or separable, above all
under a wide prior. `fit` looks for signs that the Gaussian is too narrow,
and on the separated classes the guide's model gives an
`ApproximationWarning`. On your own data, use `SoftmaxRegression()` with no
options. It makes the same check, and when that fails it samples or, if
sampling is too dear, widens the Gaussian."""
)

# %% [markdown]
# ## Summary

# %% tags=["remove-input", "headline"]
say(
    f"""On simulated data, mean field's 95% intervals cover
{span(usual["mean field"])} of true weights, and the corrected ones
{span(usual["corrected"])}. With thirty rows and a very wide prior
the corrected ones cover {wide["corrected"]:.0f}%, and MCMC's
{repaired:.0f}%."""
)

# %% [markdown]
# - Mean field reports how uncertain a weight would be if the others were
#   known. More data do not help.
# - A covariance is the response of the means to a push, which is $H^{-1}$.
# - Laplace is as good until the posterior is skewed. Then VMP has the
#   better means, and a sampler has the right answer.
#
# Every test here took the model to be true. If it is not, even the exact
# posterior can be confidently wrong. So we turn to real data: first to
# [make a decision](votes-and-tumours.ipynb) with a posterior, and then to
# [criticise the model itself](real-counts.ipynb).
#
# ## Exercises
#
# ### Exercise 1
#
# Is mean field too sure of everything? Look at the first
# figure again, and then find the sd of the *difference* between those two
# coefficients under mean field, the correction and MCMC. Their positions
# are in `pair`, the mean-field sds in `sd`, and the other two covariance
# matrices in `corrected` and `exact`.

# %% tags=["solution"]
contrast = torch.zeros_like(mean)
contrast[pair] = torch.tensor([1.0, -1.0])
independent, ours, true = (
    (contrast @ each @ contrast).sqrt()
    for each in (sd.diag() ** 2, corrected, exact)
)
claim(
    independent > 1.05 * true and abs(ours / true - 1) < 0.04,
    "Mean field overstates the sd of a difference between free classes.",
)
say(
    f"""Mean field says {independent:.3f}, the correction {ours:.3f} and
MCMC {true:.3f}. This time mean field is too *wide*. The difference runs
across the cloud and not along it, because the pinned class's uncertainty
cancels. So we could not repair mean field by multiplying all its sds by one
number."""
)

# %% [markdown]
# ### Exercise 2
#
# Our $H$ takes a short cut: it ignores how the variances
# respond to a push, and what they then do to the tilts. Let autograd
# differentiate the ELBO's gradient through `find_tilts` to get the full
# linear response. Does it matter on `load_case("empty_class")`?

# %% tags=["solution"]
X_e, y_e, _ = load_case("empty_class")
w, short = package(X_e, y_e, 1.0)


def gradient(w):
    expected = y_e.sum(1, keepdim=True) * find_tilts(X_e, y_e, w)
    return ((y_e - expected)[:, :-1].T @ X_e).flatten() - w


H = -torch.autograd.functional.jacobian(gradient, w)
before, after = (
    against_mcmc("empty_class", w, each)["ratio"].min()
    for each in (short, H.inverse().diagonal().sqrt())
)
claim(after > before + 0.02, "The full response wins back missing width.")
say(
    f"""A little. The worst sd rises from {before:.2f} of MCMC's to
{after:.2f}. The short cut is safe while the scores' variances are small,
and an empty class's are not. The package keeps it because $H$ has a simple
form, which stays affordable with thousands of classes."""
)

# %% [markdown]
# ### Exercise 3
#
# Build a model that the package cannot fit. Give each
# weight a logistic prior, which has heavier tails than the normal, with
# density proportional to $1 / \cosh^2(0.907\, w)$ for an sd of 1. What
# happens to the intercept of the empty class, and to the other intercepts?

# %% tags=["solution"]
X_e, y_e, _ = load_case("empty_class")
start, shape = laplace(X_e, y_e, 1.0)


def log_density(w):
    log_likelihood = log_posterior(w, X_e, y_e, scale=torch.inf)
    return log_likelihood - 2 * (0.907 * w).cosh().log().sum(-1)


torch.manual_seed(seed)
heavy = hmc(log_density, start.repeat(10, 1), shape, 150).mean((0, 1))
new = heavy.view(3, -1)[:, -1]
old = mcmc.loc["empty_class"].query("term == 'intercept'")["mean"].values
moved = abs(new.numpy() - old)
claim(
    new[1] < old[1] - 0.5 and moved[[0, 2]].max() < 0.1,
    "Heavier tails lower the empty class's intercept, and no other.",
)
say(
    f"""Only the log density has to change. The empty class's intercept
goes from ${old[1]:.1f}$ to ${new[1]:.1f}$, while the others move by at most
{moved[[0, 2]].max():.2f}. Where the data hold a weight from one side only,
the answer depends on the prior's tail, however exact the inference."""
)

# %% [markdown]
# ## Further reading
#
# [Giordano and colleagues](../reference/bibliography.md#giordano2015)
# develop linear response for mean-field models in general.
# [Talts and colleagues](../reference/bibliography.md#talts2018) refine the
# coverage test into *simulation-based calibration*, which also shows in
# what way an algorithm is wrong.
