# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3 (ipykernel)
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Uncertain fusion
#
# A gate can turn away from one bad modality. When both are bad, mistakes
# are certain. Can the model at least tell us how far to trust it?
#
# Of the answers that it gives with 80% confidence, 80% should be right. A
# model that keeps such promises is *calibrated*, and lies on the diagonal
# of this **reliability diagram**. Here are two gated networks, each with a
# Bayesian last layer. Put static on both of their inputs, and both sink
# below the line, but one holds out longer. We shall see why.

# %% tags=["parameters"]
n_seeds = 3
width = 16
steps = 250

# %% tags=["imports"]
import warnings

import numpy as np
import pandas as pd
import plotnine as p9
import torch
import torch.nn.functional as F
from scipy.optimize import minimize_scalar
from scipy.special import expit, roots_hermitenorm

from niceneuron.datasets import DigitPairs, add_static, load_paired_digits
from niceneuron.gmu import GMUClassifier, Recipe, train
from niceneuron.notebook import claim, say, show, slider, table
from niceneuron.plot import PALETTE
from niceneuron.softmax import ApproximationWarning, SoftmaxRegression

torch.set_default_dtype(torch.float64)
rng = torch.manual_seed(0)
# "A Bayesian last layer", below, says why we can do without this warning.
warnings.simplefilter("ignore", ApproximationWarning)

# %% tags=["hide-input"]
splits = [load_paired_digits((0.75, 0.25), seed) for seed in range(n_seeds)]


def spoil(pairs, levels, seed):
    """Add static, and standardise by the seed's pool of clean pairs."""
    xs = add_static(pairs.written, pairs.spoken, levels, rng)
    return *splits[seed][0].standardise(*xs), pairs.digit


def network(examples, decay, seed):
    model, _ = train(
        lambda: GMUClassifier((64, 52), width, 10, gate_input="raw"),
        examples,
        Recipe(steps, 0.03, batch_size=100, weight_decay=decay),
        seed=seed,
        progress=False,
    )
    return model.requires_grad_(False)


def preview(share_both, n=20_000):
    """A network and its Bayesian layer, with no tuning."""
    spoilt = F.one_hot(torch.randint(3, (n,)), 3)[:, :2]
    spoilt[torch.rand(n) < share_both] = 1
    examples = spoil(splits[0][0].sample(n), spoilt * torch.rand(n, 2), 0)
    unit = network(examples, 0.1, 0).unit
    x_a, x_b, y = (column[:1000] for column in examples)
    layer = SoftmaxRegression.infer_net(symmetric=True)
    return unit, layer.fit(unit(x_a, x_b), y)


def reliability(level):
    *xs, y = spoil(splits[0][1].sample(2000), (level, level), 0)
    bins = {}
    for name, (unit, layer) in previews.items():
        p = layer.predict_proba(unit(*xs))
        answers = pd.DataFrame(
            {"p": p.max(1), "right": p.argmax(1) == y.numpy()}
        )
        groups = answers.groupby(np.ceil(8 * answers["p"]).rename("bin"))
        bins[name] = groups.mean().assign(n=groups.size())
    bins = pd.concat(bins, names=["training"]).query("n >= 30")
    order = pd.CategoricalDtype(list(previews))
    return bins.reset_index().astype({"training": order})


def percent(values):
    return [f"{value:.0%}" for value in values]


ONE, BOTH, NEW = "no remedy", "augmentation", "400 new labels"
SHADES = {ONE: PALETTE[4], BOTH: PALETTE[0], NEW: PALETTE[7]}
TITLES = {
    ONE: "Trained with at most\none input spoilt",
    BOTH: "Trained with both\nsometimes spoilt",
}
LEVELS = [0, 0.4, 0.5, 0.6, 0.7, 0.8, 1]
previews = {ONE: preview(0), BOTH: preview(0.25)}
diagrams = {level: reliability(level) for level in LEVELS}
slider(
    {
        level: p9.ggplot(bins, p9.aes("p", "right", colour="training"))
        + p9.geom_abline(linetype="dashed")
        + p9.geom_point(p9.aes(size="n"))
        + p9.facet_wrap("training", labeller=lambda name: TITLES[name])
        + p9.scale_size_area(max_size=10, limits=(0, 2000), guide=None)
        + p9.scale_colour_manual(SHADES, guide=None)
        + p9.scale_x_continuous(
            limits=(0, 1.05), breaks=(0.2, 0.6, 1), labels=percent
        )
        + p9.scale_y_continuous(
            limits=(0, 1.05), breaks=(0.2, 0.6, 1), labels=percent
        )
        + p9.labs(
            x="Confidence (a larger dot is more answers)", y="Share right"
        )
        for level, bins in diagrams.items()
    },
    label="Static on both",
    start=0.7,
    alt="""Two reliability diagrams. As static rises, the network trained
    with one modality spoilt at a time sinks below the diagonal. The one
    sometimes trained with both spoilt keeps to it until the static is
    heavy.""",
    size=(6.4, 3.6),
)

# %% tags=["remove-input"]
bins = diagrams[0.7]
excess = (bins["p"] - bins["right"]) * bins["n"]
first = bins["training"] == ONE
claim(
    excess[first].sum() > 2 * abs(excess[~first].sum()),
    "At a static of 0.7, the first network is far more overconfident.",
)

# %% [markdown]
# ## Two ways to be less sure
#
# Our network names a digit from
# [a picture and a recording](../gmu/real-modalities.ipynb). A gated
# multimodal unit (GMU) fuses them into features $h$, and the last layer
# turns those into ten scores, $g_c = B_c \cdot h + m_c$. That layer is a
# [softmax regression](../softmax/regression.ipynb). So we can freeze the
# GMU, and give the layer a posterior $q$ over $w$, which holds all the
# $B_c$ and $m_c$. It then answers with the *posterior predictive*,
#
# $$
# P(y = c \mid h)
# = \mathbb E_{q(w)}\bigl[\operatorname{softmax}(g)_c\bigr].
# $$
#
# Its cheap rival is **temperature scaling**, which answers
# $\operatorname{softmax}(g / t)$. A temperature $t$ above one flattens the
# probabilities, and one below sharpens them.
#
# The two are cousins. Take two classes, with one uncertain score
# $g \sim \mathcal N(\mu, v)$ and the probability $\sigma(g)$. If $\mu$ is
# large, a draw above it can hardly raise the probability, but a draw below
# can lower it a long way. So the average is pulled towards one half, and
# almost exactly as a temperature would pull it:
#
# $$
# \mathbb E[\sigma(g)] \approx \sigma(\mu / t),
# \qquad t = \sqrt{1 + \pi v / 8}.
# $$

# %% tags=["hide-input"]
nodes, masses = roots_hermitenorm(200)
mu = np.linspace(-4, 4, 41)
curves = pd.concat(
    pd.DataFrame(
        {
            "mu": mu,
            "v": f"v = {v}",
            "exact": expit(mu[:, None] + v**0.5 * nodes)
            @ masses
            / masses.sum(),
            "tempered": expit(mu / np.sqrt(1 + np.pi * v / 8)),
        }
    )
    for v in (0, 8, 60)
)
show(
    p9.ggplot(curves, p9.aes("mu", "exact", group="v"))
    + p9.geom_line(size=0.8, colour="grey")
    + p9.geom_point(p9.aes(y="tempered"), curves[curves.index % 5 == 0])
    + p9.geom_text(
        p9.aes(4.2, label="v"), curves.loc[40], ha="left", size=12
    )
    + p9.scale_x_continuous(breaks=(-4, 0, 4), limits=(-4, 5.2))
    + p9.scale_y_continuous(breaks=(0, 0.5, 1))
    + p9.labs(x="Mean of the score, μ", y="Average probability"),
    alt="""Three S-shaped curves of average probability against the mean
    score. The larger the variance, the flatter the curve. Dots for a
    sigmoid with a temperature lie almost on each curve.""",
    size=(6.4, 3),
)

# %% [markdown]
# The lines are exact and the dots are the formula, which Exercise 1
# derives. A posterior, then, is **a temperature that each example sets for
# itself**, high where the training data leave its scores in doubt.
#
# ## A Bayesian last layer
#
# We fit the posterior for several scales of the prior, with
# `SoftmaxRegression.infer_net`. Unlike the package's defaults, this simple
# model takes its prior as given, and always returns a Gaussian. It usually
# pins one class's weights at zero, but no digit is special, and
# `symmetric=True` treats all ten alike. To predict, we draw weights, take
# the softmax for each draw, and average, as `predict_proba` would.


# %%
def bayesian_layers(h, y):
    options = {"symmetric": True, "n_draws": 512}
    return [
        SoftmaxRegression.infer_net(scale, **options).fit(h, y)
        for scale in (0.5, 1, 2, 4)
    ]


def predictive(bayes, h):
    B, m = map(torch.tensor, bayes.sample(512))
    g = h @ B.mT + m[:, None]  # draws, examples, classes
    return g.softmax(-1).mean(0)


# %% [markdown]
# Each method may tune one number on examples held back from training: the
# temperature, or the scale of the prior.


# %%
def best_temperature(g, y):
    def loss(t):
        return F.cross_entropy(g / t, y).item()

    return minimize_scalar(loss, bounds=(0.1, 100)).x


def last_layers(net, seen, held_back):
    """Four ways from frozen features h to log probabilities."""
    h, y = held_back
    t = best_temperature(net.head(h), y)
    bayes = max(bayesian_layers(*seen), key=lambda q: q.log_score(h, y))
    B, m = torch.tensor(bayes.coef_), torch.tensor(bayes.intercept_)
    return {
        "own layer": lambda h: net.head(h).log_softmax(-1),
        "temperature": lambda h: (net.head(h) / t).log_softmax(-1),
        "Bayesian": lambda h: predictive(bayes, h).log(),
        "posterior mean": lambda h: (h @ B.T + m).log_softmax(-1),
    }


# %% [markdown]
# The first is the layer that the network was trained with. The last is a
# control: it takes the posterior's mean weights as certain, and so shows
# what averaging adds (with a prior that was tuned for the average).
#
# We give the network 30, 120 or 1200 labelled pairs, and hold back a third.
# It trains on copies of the rest, with static on at most one modality of
# each, and the Bayesian layer is fitted to a thousand of those copies.
#
# Do not quote this posterior's intervals. Copies are not new labels, and
# many of these fits warn that the exact posterior may be far from
# [Gaussian](../softmax/error-bars.ipynb#when-the-posterior-is-skewed).
# We have silenced the warning because we want only predictions, and can
# judge those by their log loss on test pairs.


# %%
def one_at_a_time(n):
    spoilt = F.one_hot(torch.randint(3, (n,)), 3)[:, :2]
    return spoilt * torch.rand(n, 1)  # each modality's level of static


# %% tags=["hide-input"]
def labelled(start, stop, seed):
    """A slice of the pool, with one of each digit in every ten pairs."""
    pool, _ = splits[seed]
    rows = [torch.where(pool.digit == c)[0][:120] for c in range(10)]
    rows = torch.stack(rows, 1).flatten()[start:stop]
    return DigitPairs(*(column[rows] for column in pool))


def fit(n_labels, levels, seed):
    """A frozen network, its weight decay tuned, and its last layers."""
    rng.manual_seed(seed)
    cut, n = 2 * n_labels // 3, max(100 * steps, 1000)
    examples = spoil(labelled(0, cut, seed).sample(n), levels(n), seed)
    *xs, y = spoil(
        labelled(cut, n_labels, seed).sample(800), levels(800), seed
    )
    net = min(
        (network(examples, decay, seed) for decay in (0.1, 0.5)),
        key=lambda net: F.cross_entropy(net(*xs), y),
    )
    x_a, x_b, y_seen = (column[:1000] for column in examples)
    seen = net.unit(x_a, x_b), y_seen
    return net, last_layers(net, seen, (net.unit(*xs), y))


def spoil_test(level, seed):
    rng.manual_seed(1000 + seed)
    return spoil(splits[seed][1], (level, level), seed)


def score(runs, level):
    """Each layer's test results, averaged over the seeds."""
    rows = []
    for seed, (net, layers) in enumerate(runs):
        *xs, y = spoil_test(level, seed)
        for name, layer in layers.items():
            log_p = layer(net.unit(*xs))
            sure = log_p.max(-1).values.exp().mean()
            right = (log_p.argmax(-1) == y).double().mean()
            rows.append(
                [name, *map(float, (F.nll_loss(log_p, y), sure, right))]
            )
    frame = pd.DataFrame(rows, columns=["layer", "loss", "sure", "right"])
    return frame.groupby("layer", sort=False).mean()


runs = {
    n: [fit(n, one_at_a_time, seed) for seed in range(n_seeds)]
    for n in (30, 120, 1200)
}
clean = pd.DataFrame({n: score(runs[n], 0)["loss"] for n in runs})
table(clean.add_suffix(" labels").rename_axis("test log loss"), 2)

# %% tags=["remove-input"]
unit, layer = previews[ONE]
h = unit(*spoil_test(0, 0)[:2])
claim(
    np.abs(predictive(layer, h).numpy() - layer.predict_proba(h)).mean()
    < 0.002,
    "Our average agrees with predict_proba, up to sampling error.",
)
few = clean[30]
if claim(
    few["Bayesian"] < few["posterior mean"] - 0.05
    and abs(few["Bayesian"] - few["own layer"]) < 0.05
    and (clean.loc["Bayesian"] - clean.loc["temperature"]).abs().max()
    < 0.05,
    "With few labels averaging helps, and it is level with a temperature.",
):
    say(f"""
    These are clean test pairs, averaged over {n_seeds} splits. With 30
    labels the posterior is wide, and its mean is far too bold: averaging
    lowers the log loss from {few["posterior mean"]:.2f} to
    **{few["Bayesian"]:.2f}**. That only brings it level with the network's
    own layer, though, and a temperature does as well in every column. If
    you have examples to tune one on, try that first.
    """)

# %% [markdown]
# ## When both modalities fail
#
# Now take the network with 1200 labels, and show it something that it has
# never met: static on both inputs. We might hope that the scores' variance
# will rise, and each example's temperature with it.

# %% tags=["remove-input"]
drowned = score(runs[1200], 1)
unit, layer = previews[ONE]
B, m = map(torch.tensor, layer.sample(512))
v_clean, v_static = (
    (unit(*spoil_test(r, 0)[:2]) @ B.mT + m[:, None]).var(0).mean()
    for r in (0, 1)
)
if claim(
    (drowned["sure"] > 0.4).all()
    and (drowned["loss"] > np.log(10)).all()
    and abs(v_static / v_clean - 1) < 0.25,
    "Pure static hardly moves the scores' variance, and leaves every layer "
    "overconfident.",
):
    say(f"""
    On pure static it can be right only one time in ten, yet the Bayesian
    layer is on average **{drowned["sure"]["Bayesian"]:.0%} sure**, and the
    other layers are overconfident too. The variance hardly moves: in the
    opening figure's first network it averages {v_clean:.1f} on clean pairs,
    and {v_static:.1f} on pure static.
    """)

# %% [markdown]
# The cause is that the layer sees only $h$. Append a 1 to make $\tilde h$,
# so that $g_c = w_c \cdot \tilde h$. The variance of that score is
#
# $$
# v_c = \tilde h^\top \operatorname{Cov}(w_c)\, \tilde h .
# $$
#
# This is large if $h$ is long, or points where no training example did. A
# ReLU network's features do grow without limit as the input moves away. But
# a GMU's are averages of tanhs, and stay between $-1$ and $1$ whatever
# comes in. **A Bayesian last layer doubts its own weights, and not the
# features beneath it.**
#
# ## Train for the failure
#
# Suppose that both sensors have worn, to a static of 0.6. One remedy is to
# label 400 of their readings, and fit a new Bayesian layer to those. With
# none to hold back, we choose the prior with the highest ELBO.
#
# The other costs no labels at all. If the network is overconfident because
# it has never seen both modalities fail, then show it: spoil both in a
# quarter of the training examples. This is **data augmentation**, and the
# folded function `fit` trains a new network with it. The figure follows
# the Bayesian layer under each remedy.


# %%
def sometimes_both(n):
    both = torch.rand(n, 1) < 0.25
    return torch.where(both, torch.rand(n, 2), one_at_a_time(n))


WORN = 0.6
augmented = [fit(1200, sometimes_both, seed) for seed in range(n_seeds)]


# %% tags=["hide-input"]
def relabel(net, seed):
    rng.manual_seed(seed)
    *xs, y = spoil(labelled(800, 1200, seed), (WORN, WORN), seed)
    bayes = max(bayesian_layers(net.unit(*xs), y), key=lambda q: q.elbo_)
    return net, {"Bayesian": lambda h: predictive(bayes, h).log()}


remedies = {
    ONE: runs[1200],
    NEW: [relabel(net, seed) for seed, (net, _) in enumerate(runs[1200])],
    BOTH: augmented,
}
losses = pd.DataFrame(
    {
        name: {r: score(fits, r)["loss"]["Bayesian"] for r in LEVELS}
        for name, fits in remedies.items()
    }
)
lines = losses.reset_index(names="level").melt("level", var_name="remedy")
ends = lines.query("level == 1").sort_values("value")
gaps = 0.08 * lines["value"].max() * np.arange(3)
ends["value"] = np.maximum.accumulate(ends["value"] - gaps) + gaps
show(
    p9.ggplot(lines, p9.aes("level", "value", colour="remedy"))
    + p9.annotate("line", x=[0, 1], y=np.log(10), linetype="dashed")
    + p9.annotate(
        "text", x=1.03, y=np.log(10), label="guessing", ha="left", size=12
    )
    + p9.geom_line(size=1)
    + p9.geom_text(p9.aes(1.03, label="remedy"), ends, ha="left", size=12)
    + p9.scale_colour_manual(SHADES, guide=None)
    + p9.scale_x_continuous(
        breaks=[0, 0.3, 0.6, 1], expand=(0.02, 0, 0.4, 0)
    )
    + p9.labs(x="Level of static on both modalities", y="Test log loss"),
    alt="""The Bayesian layer's log loss against the level of static. New
    labels lower it, and training with both modalities spoilt lowers it
    further at middling levels. In pure static all three lines end above
    that for guessing.""",
    size=(6.4, 3.4),
)

# %% tags=["remove-input"]
at_worn, unaided = losses.loc[WORN], score(augmented, WORN)["loss"]
if claim(
    at_worn[BOTH] + 0.1 < at_worn[NEW] < at_worn[ONE] - 0.1
    and unaided["own layer"] < at_worn[BOTH]
    and losses[BOTH][0] < losses[ONE][0] + 0.05
    and (losses.loc[1] > np.log(10)).all(),
    "Augmentation beats 400 new labels, but neither cures pure static.",
):
    say(f"""
    On the worn sensors the new labels bring the log loss from
    {at_worn[ONE]:.2f} down to {at_worn[NEW]:.2f}, and augmentation to
    **{at_worn[BOTH]:.2f}**, at little cost on clean pairs. It is also what
    set the opening figure's two networks apart. It wins because it retrains
    the features, and the posterior deserves none of the credit: the new
    network's own layer does better still, at {unaided["own layer"]:.2f}.

    But augmentation covers only the damage that you imitate. Two levels
    drawn at random are seldom both near 1, and there every line is still
    worse than guessing. For that you need an alarm on the inputs, which
    Exercise 3 builds.
    """)

# %% [markdown]
# ## Summary

# %% tags=["remove-input", "headline"]
say(f"""
A Bayesian last layer doubts its weights, not its inputs. With both
modalities degraded, its log loss is {at_worn[ONE]:.2f}. Labelling 400
degraded examples makes that {at_worn[NEW]:.2f}; imitating the damage in
training makes it {at_worn[BOTH]:.2f}, with no new labels.
""")

# %% [markdown]
# So train on the failures that you expect, set a temperature or a prior on
# examples held back, and watch the inputs for the failures that you did not
# expect.
#
# ## Exercises
#
# ### Exercise 1
#
# Derive $t = \sqrt{1 + \pi v / 8}$. Start from $\sigma(g) \approx
# \Phi(\kappa g)$, where $\Phi(u)$ is the chance that a standard normal
# $\varepsilon$ falls below $u$, and $\kappa$ makes the slopes agree at
# zero.

# %% tags=["solution"]
error = (curves["exact"] - curves["tempered"]).abs().max()
if claim(error < 0.02, "The formula is within 0.02 of the exact average."):
    say(rf"""
    The slopes are $1/4$ and $\kappa / \sqrt{{2\pi}}$, so
    $\kappa^2 = \pi / 8$. The average of $\Phi(\kappa g)$ is the chance that
    $\kappa g - \varepsilon > 0$ when both are random. That difference is
    normal, with mean $\kappa \mu$ and variance $1 + \kappa^2 v$. So the
    chance is $\Phi(\kappa \mu / t)$ with $t^2 = 1 + \kappa^2 v$, which is
    close to $\sigma(\mu / t)$. In the figure the error is at most
    {error:.3f}.
    """)

# %% [markdown]
# ### Exercise 2
#
# On the worn sensors, answer only when at least 90% sure, and pass the rest
# to a person. Does the rule keep its promise? The lists `runs[1200]` and
# `augmented` hold a network and its last layers for each seed, and
# `spoil_test(WORN, seed)` gives test pairs and their digits.

# %% tags=["solution"]
rows = []
for name, fits in {ONE: runs[1200], BOTH: augmented}.items():
    for seed, (net, layers) in enumerate(fits):
        *xs, y = spoil_test(WORN, seed)
        log_p, answer = layers["Bayesian"](net.unit(*xs)).max(-1)
        bold = log_p.exp() >= 0.9
        rows.append((name, int(bold.sum()), int((answer == y)[bold].sum())))
kept = pd.DataFrame(rows, columns=["remedy", "answered", "right"])
kept = kept.groupby("remedy", sort=False).sum()
table(kept)
share = kept["right"] / kept["answered"].clip(lower=1)
if claim(
    share[ONE] < 0.9 < share[BOTH],
    "Only with augmentation does 90% sure mean 90% right.",
):
    say(f"""
    Only with augmentation: {share[BOTH]:.0%} of those answers are right,
    against {share[ONE]:.0%} without it.
    """)

# %% [markdown]
# ### Exercise 3
#
# Build an alarm that needs neither labels nor retraining. Fit a normal
# distribution to each modality's clean inputs, flag an input that is less
# likely than 95% of them, and ring when both are flagged.

# %% tags=["solution"]
from sklearn.covariance import LedoitWolf


def flagged(usual, new):
    distance = LedoitWolf().fit(usual.numpy()).mahalanobis
    limit = np.quantile(distance(usual.numpy()), 0.95)
    return distance(new.numpy()) > limit


usual_a, usual_b, _ = spoil(splits[0][0], (0, 0), seed=0)
rings = {}
for level in (0, WORN, 1):
    x_a, x_b, _ = spoil_test(level, seed=0)
    rings[level] = (flagged(usual_a, x_a) & flagged(usual_b, x_b)).mean()
if claim(rings[0] < 0.02 and rings[1] > 0.95, "The alarm catches static."):
    say(f"""
    It rings for {rings[0]:.1%} of clean pairs, {rings[WORN]:.0%} of worn
    ones and {rings[1]:.0%} of pure static. (`LedoitWolf` shrinks the
    covariance, which pixels that never vary would make singular.) A
    classifier models the digit *given* the input, and never asks whether
    the input itself is likely. To notice strange inputs, model the inputs.
    """)

# %% [markdown]
# ## Further reading
#
# [Guo et al. (2017)](../reference/bibliography.md#guo2017) compare ways to
# calibrate a network, and find a temperature hard to beat.
# [Kristiadi et al. (2020)](../reference/bibliography.md#kristiadi2020) show
# that a Bayesian last layer does curb a ReLU network far from its data.
