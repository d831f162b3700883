# %% [markdown]
# # Real counts, and a better model
#
# Which gut bacteria differ in Crohn's disease?
# [Gevers and colleagues](../reference/bibliography.md#gevers2014) took
# samples from the intestines of children with and without it, and counted
# the DNA that came from each kind of bacterium, or *taxon*. Counts in
# classes, with a feature to explain them: it looks made for our model.
#
# Each bar below is a 95% interval for one taxon's change in the disease,
# and is coloured if it excludes zero. On the left our multinomial model
# finds a change in nearly every taxon. Now move the slider, which shuffles
# the diagnoses among the children. There is nothing left to find, yet it
# goes on finding changes. We shall learn what went wrong, and build the
# model on the right.

# %% tags=["parameters"]
shuffles = 50  # of the diagnoses, to count false alarms
steps = 400  # of Adam, for the model that we build
seed = 0

# %% tags=["imports"]
import warnings

import numpy as np
import pandas as pd
import plotnine as p9
import torch
from scipy.stats import ttest_ind
from torch.distributions import Normal, kl_divergence

from niceneuron.datasets import load_crohns, load_haber
from niceneuron.notebook import claim, say, show, slider, table
from niceneuron.plot import COLOURS
from niceneuron.softmax import (
    OverdispersionWarning,
    SoftmaxRegression,
    expected_logsumexp,
)

torch.set_default_dtype(torch.float64)
# We fit the wrong model on purpose, and read its warning further down.
warnings.simplefilter("ignore", OverdispersionWarning)

# %% tags=["hide-input"]
children = load_crohns()
counts = children.drop(columns="diagnosis")
x = np.where(children[["diagnosis"]] == "Crohns", 0.5, -0.5)
MODELS = {
    "Multinomial": {"symmetric": True},
    "With noise": {"overdispersion": True},
}
INK = {
    "Multinomial": COLOURS["corrected"],
    "With noise": COLOURS["overdispersed"],
    "Log-ratio test": "#555555",
    "unclear": "#AAAAAA",
}


def changes(x, counts, name):
    """Fit one of the two models, and return each class's coefficient."""
    fit = SoftmaxRegression.infer_net(intercept_scale=3, **MODELS[name])
    found = fit.fit(x, counts).summary().query("term != 'Intercept'")
    found = found.set_index(counts.columns).assign(model=name)
    return found.assign(flagged=found["lower"] * found["upper"] > 0)


rng = np.random.default_rng(seed)
labellings = [x] + [rng.permutation(x) for _ in range(shuffles)]
results = [
    {name: changes(each, counts, name) for name in MODELS}
    for each in labellings
]
rank = counts.sum().rank(ascending=False, method="first")


def plot_changes(result):
    bars = pd.concat(
        found.assign(
            rank=rank,
            ink=np.where(found["flagged"], name, "unclear"),
            panel=f"{name}: {found['flagged'].sum()} of {len(found)}",
        )
        for name, found in result.items()
    )
    return (
        p9.ggplot(bars, p9.aes("rank", "mean", colour="ink"))
        + p9.geom_hline(yintercept=0, size=0.4)
        + p9.geom_linerange(p9.aes(ymin="lower", ymax="upper"), size=1.7)
        + p9.facet_wrap("panel")
        + p9.expand_limits(y=[-3, 3])
        + p9.scale_colour_manual(INK, guide=None)
        + p9.labs(x="Taxon, from commonest to rarest", y="Change in score")
    )


slider(
    {
        f"shuffle {i}" if i else "real": plot_changes(result)
        for i, result in enumerate(results[:5])
    },
    label="Diagnoses",
    alt="Intervals for 32 taxa under two models. The multinomial's are "
    "short, and most exclude zero even when the diagnoses are shuffled. "
    "With noise they are longer, and after a shuffle almost none does.",
    size=(6.4, 3.3),
)

# %% [markdown]
# ## Too good to be true
#
# A sequencer reads fragments of DNA from the sample, and each *read* is
# assigned to a taxon. So a row is a child, a class is a taxon, and $y_{nc}$
# is a number of reads, in the table `counts`. Here are four children, and
# three of the taxa.

# %% tags=["hide-input"]
some = children.groupby("diagnosis").head(2)
some = some[["diagnosis", "Bacteroides", "Dorea", "Sutterella"]]
table(some.assign(**{"all taxa": counts.sum(axis=1)}), digits=0)

# %% [markdown]
# A row's total $T_n$ depends on the sequencing and not on the child, so
# only the shares matter, which is just what the softmax describes. Our one
# feature is $x = \tfrac12$ for Crohn's disease and $-\tfrac12$ for the
# controls. The coefficient $B_c$ is then the difference between the groups.
#
# No taxon is a natural one to pin, so we use the
# [symmetric prior](votes-and-tumours.ipynb#pin-no-class), and $B_c$ says
# how much more taxon $c$ changes than the average taxon does. Some taxa are
# hundreds of times as common as others, so the intercepts get a prior sd of
# 3. Otherwise this is the guide's model, `SoftmaxRegression.infer_net`. The
# package's defaults are different, for a reason that we are about to find.

# %%
model = SoftmaxRegression.infer_net(intercept_scale=3, symmetric=True)
summary = model.fit(x, counts).summary().query("term != 'Intercept'")
flagged = (summary["lower"] > 0) | (summary["upper"] < 0)

# %% tags=["remove-input"]
N, C = counts.shape
found = pd.DataFrame(
    {name: each["flagged"].sum() for name, each in result.items()}
    for result in results
)
false_alarms = found.iloc[1:].mean() / C
checks = model.diagnose(x, counts).set_index("check")["verdict"]
claim(
    set(checks.filter(like="Gaussian")) == {"ok"},
    "The multinomial's posterior passes the checks on its Gaussian.",
)
claim(
    flagged.mean() > 0.75 and false_alarms["Multinomial"] > 0.5,
    "The multinomial flags most taxa, with real diagnoses or shuffled.",
)
say(
    f"""Say that a taxon is *flagged* if its interval excludes zero. From
{N} children and {counts.sum().sum():,} reads, we have flagged
{flagged.sum()} of the {C} taxa.

Before we announce that, let us try the method where we know the answer.
Shuffle the diagnoses, and leave each child's counts alone. The two groups
now differ only by chance, so 95% intervals should raise a false alarm for
about 5% of the taxa. Over {shuffles} shuffles, ours do so for
**{false_alarms["Multinomial"]:.0%}**.

We cannot blame the [approximation](error-bars.ipynb). With so many counts
the posterior is close to Gaussian. It is the right answer for the wrong
model."""
)

# %% [markdown]
# ## Ask the model for fake data
#
# The shuffle says that something is wrong, but not what. For that, let the
# fitted model invent a study of its own, and see whether we can tell it
# from the real one. This is a *posterior predictive check*. We draw weights
# from the posterior, and give each child as many reads as they really had.
# Leave `noise_sd` at zero for the moment.


# %%
def fake_counts(model, rng, noise_sd=0.0):
    coef, intercept = model.sample(1, random_state=rng.integers(2**31))
    scores = x @ coef[0].T + intercept[0]
    scores += noise_sd * rng.normal(size=scores.shape)
    pi = torch.tensor(scores).softmax(1).numpy()
    return rng.multinomial(counts.sum(axis=1), pi)


# %% [markdown]
# Take one taxon, the commonest, and plot its share of each child's reads.
# If the model were right, the two panels would look alike.

# %% tags=["hide-input"]
reads = counts.sum(axis=1).to_numpy()
commonest = counts.sum().argmax()


def share(y):
    return np.asarray(y)[:, commonest] / reads


def plot_fake(noise_sd):
    fake = fake_counts(model, np.random.default_rng(seed), noise_sd)
    shares = pd.DataFrame({"Real": share(counts), "Simulated": share(fake)})
    ink = INK["With noise" if noise_sd else "Multinomial"]
    return (
        p9.ggplot(
            shares.assign(reads=reads).melt("reads"),
            p9.aes("reads", "value", colour="variable"),
        )
        + p9.geom_point(size=2, stroke=0, alpha=0.7)
        + p9.facet_wrap("variable")
        + p9.scale_x_log10(breaks=[30, 100, 300, 1000])
        + p9.scale_y_continuous(limits=(0, 1), breaks=[0, 0.5, 1])
        + p9.scale_colour_manual(["black", ink], guide=None)
        + p9.labs(
            x="Reads from the child",
            y=f"Share of {counts.columns[commonest]}",
        )
    )


slider(
    {f"{sd:g}": plot_fake(sd) for sd in (0, 0.25, 0.5, 1, 2)},
    label="Noise sd",
    alt="Each child's share of Bacteroides against their number of reads. "
    "Real shares scatter widely at any number. Simulated ones keep to "
    "a thin band, until noise with an sd near 1 is added to the scores.",
    size=(6.4, 3.1),
)

# %% [markdown]
# They are nothing alike. The model believes that all the children in a
# group have *the same* probabilities, and differ only in which fragments
# happened to be read. If a taxon has probability $\pi$, its share of $T$
# reads then has variance $\pi (1 - \pi) / T$, so the simulated dots close
# in as $T$ grows. The real ones stay apart however many reads we take,
# because the children really are different. Counts that vary more than the
# model allows are called *overdispersed*, and most real counts are. In fact
# `fit` tried to tell us, in a warning that we had silenced:

# %% tags=["hide-input"]
with warnings.catch_warnings(record=True) as caught:
    warnings.simplefilter("always")
    model.fit(x, counts)
say("\n\n".join(f"> {warning.message}" for warning in caught))

# %% tags=["remove-input"]
claim(
    any(each.category is OverdispersionWarning for each in caught),
    "The fit warns that the counts are overdispersed.",
)
rng = np.random.default_rng(seed)
spread = {
    sd: np.std([share(fake_counts(model, rng, sd)) for _ in range(20)])
    for sd in (0, 0.25, 0.5, 1, 2)
}
real_spread = share(counts).std()
claim(
    spread[0] < real_spread / 3
    and min(spread, key=lambda sd: abs(spread[sd] - real_spread)) == 1,
    "Real shares are far more scattered than the multinomial's, and about "
    "as scattered as with a noise sd of 1.",
)
say(
    f"""That explains the false alarms. The model thinks that it has
{reads.sum():,} independent witnesses, when it has {N}. One child in whom
some taxon has run wild is enough to convince it that the groups differ.

The check also suggests the cure. Go back and move the slider, which adds
normal noise to each child's scores. At an sd of about 1, the fake children
become hard to tell from the real ones."""
)

# %% [markdown]
# ## A model with noise
#
# So let us make the noise part of the model. Some taxa may be steadier than
# others, so each gets its own noise variance $\psi_c$, which we shall
# learn. With the weights $w_c$ and the features $\tilde x_n$ as before,
#
# $$
# \begin{aligned}
# g_{nc} &\sim \mathcal N(w_c \cdot \tilde x_n,\ \psi_c), \\
# y_n &\sim \operatorname{Multinomial}(T_n, \operatorname{softmax}(g_n)).
# \end{aligned}
# $$
#
# The score $g_{nc}$ used to equal $w_c \cdot \tilde x_n$, and now it is
# drawn around that. Statisticians call the noise a *random effect*, and the
# model *logistic-normal*. In the terms of
# [Infer.NET's guide](../reference/bibliography.md#infernet), every input to
# the softmax factor is now *stochastic*, even if we know the weights. None
# is *deterministic*, as a pinned score was.
#
# The factor does not care. All that it ever
# [asked of a score](message-passing.ipynb#inference-as-optimisation) was a
# mean and a variance. So here is a recipe for putting it in any model: give
# every unknown a Gaussian, write down the ELBO one factor at a time, and
# let autograd climb it.
#
# The unknowns are now the scores as well as the weights. Let $q$ give
# $g_{nc}$ the mean $\mu_{nc}$ and variance $v_{nc}$, and give each weight
# $w_{cj}$ the mean $\bar w_{cj}$ and variance $s_{cj}$. The ELBO has three
# parts.
#
# **The counts, given the scores.** Each row contributes what it always did,
# and `expected_logsumexp` is our
# [tilted bound](message-passing.ipynb#the-tilted-bound) on the hard part:
#
# $$
# y_n \cdot \mu_n - T_n\, \mathbb E[\operatorname{lse}(g_n)].
# $$
#
# **The scores, given the weights.** If we knew the weights, each score
# would subtract the KL divergence of its $q$ from
# $\mathcal N(w_c \cdot \tilde x_n, \psi_c)$. The weights enter that only
# through $(\mu_{nc} - w_c \cdot \tilde x_n)^2 / (2 \psi_c)$. Now average
# over them. The mean of a square is the square of the mean plus the
# variance, and $w_c \cdot \tilde x_n$ has variance
# $\sum_j s_{cj} \tilde x_{nj}^2$. So each score contributes
#
# $$
# \begin{aligned}
# &- \operatorname{KL}\big(q(g_{nc}) \,\big\|\,
#   \mathcal N(\bar w_c \cdot \tilde x_n, \psi_c)\big) \\
# &- \frac{1}{2 \psi_c} \sum_j s_{cj}\, \tilde x_{nj}^2.
# \end{aligned}
# $$
#
# **The weights.** Each subtracts the divergence of its $q$ from its prior.
#
# PyTorch knows the divergence between two normals, so the code is hardly
# longer than the maths. We keep the variances as logarithms, so that no
# step can make them negative.

# %%
X = torch.tensor(np.c_[x, np.ones(len(x))])  # the diagnosis, and a 1
y = torch.tensor(counts.to_numpy(float))
prior = Normal(0.0, torch.tensor([1.0, 3.0]))  # coefficient, intercept


def elbo(mu, log_v, w, log_s, log_psi, y=y):
    v, s, psi = log_v.exp(), log_s.exp(), log_psi.exp()
    of_counts = (y * mu).sum() - y.sum(1) @ expected_logsumexp(mu, v)

    q_g, p_g = Normal(mu, v.sqrt()), Normal(X @ w.T, psi.sqrt())
    of_scores = -kl_divergence(q_g, p_g) - X**2 @ s.T / (2 * psi)

    of_weights = -kl_divergence(Normal(w, s.sqrt()), prior)
    return of_counts + of_scores.sum() + of_weights.sum()


# %% [markdown]
# Now climb, starting each score at the logarithm of its count. The ELBO
# bounds the evidence for any $\psi$, so we let the same optimiser choose
# the noise that explains the data best. The steps shrink towards the end,
# so that Adam comes to rest.


# %%
def maximise(objective, start):
    now = {name: t.clone().requires_grad_() for name, t in start.items()}
    adam = torch.optim.Adam(now.values(), lr=0.1, maximize=True)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(adam, steps)
    for _ in range(steps):
        adam.zero_grad()
        objective(**now).backward()
        adam.step()
        schedule.step()
    return {name: t.detach() for name, t in now.items()}


logs = (y + 0.5).log()
start = {
    "mu": logs - logs.mean(1, keepdim=True),  # child, taxon
    "log_v": -logs,  # a large count fixes its score closely
    "w": torch.zeros(y.shape[1], X.shape[1]),  # taxon, weight
    "log_s": torch.full((y.shape[1], X.shape[1]), -3.0),
    "log_psi": torch.zeros(y.shape[1]),  # taxon
}
q = maximise(elbo, start)
change = q["w"][:, 0] - q["w"][:, 0].mean()  # against the average taxon

# %% [markdown]
# ### Its error bars
#
# We [know better](error-bars.ipynb#why-mean-field-is-too-narrow) than to
# trust the variances $s$. Mean field says how unsure we would be of a
# weight if we knew everything else, and everything else now includes the
# scores. But a count of zero leaves its score far from known.
#
# The factor's [message](message-passing.ipynb#messages) says how far: the
# counts measure a score with precision $\tau_{nc}$. So a child's evidence
# about the weights comes through two independent errors, the noise and the
# counting, whose variances add. That is a weighted linear regression. With
# $\Lambda_0$ for the prior's precision, the weights have precision
#
# $$
# \Lambda_c = \Lambda_0
#   + \sum_n \frac{\tilde x_n \tilde x_n^\top}{\psi_c + 1 / \tau_{nc}}.
# $$
#
# This formula holds the chapter's lesson. More reads raise $\tau$. With
# $\psi = 0$, one child could then be worth any amount. With noise, no child
# is worth more than $1 / \psi$, and the way to learn more is to find more
# children. We can read $\tau$ off the fit, since a score's precision
# is the message's plus the noise's: $1 / v = \tau + 1 / \psi$.

# %%
psi = q["log_psi"].exp()
tau = (1 / q["log_v"].exp() - 1 / psi).clamp(min=1e-9)
worth = 1 / (psi + 1 / tau)  # child, taxon
precision = torch.einsum("nc,ni,nj->cij", worth, X, X)
precision += torch.diag(1 / prior.variance)
change_sd = precision.inverse()[:, 0, 0].sqrt()

# %% [markdown]
# The package fits this model if you ask for `overdispersion=True`. It takes
# Newton steps, keeps the covariance between different taxa's weights, and
# allows for not knowing $\psi$ exactly. It also lets the noise vary with
# the features, so that one group may be noisier than the other. Do our
# mean-field sds, or these repaired ones, agree with it?

# %%
noisy = SoftmaxRegression.infer_net(intercept_scale=3, overdispersion=True)
noisy = noisy.fit(x, counts)

# %% tags=["hide-input"]
mean, sd = noisy.coef_[:, 0], noisy.coef_sd_[:, 0]
thin_sd = (q["log_s"][:, 0] / 2).exp().numpy()
pairs = pd.concat(
    pd.DataFrame({"theirs": theirs, "ours": ours}).assign(panel=p, kind=k)
    for p, k, theirs, ours in [
        ("Mean", "overdispersed", mean, change.numpy()),
        ("Sd", "mean field", sd, thin_sd),
        ("Sd", "overdispersed", sd, change_sd.numpy()),
    ]
)
names = pd.DataFrame(
    {
        "theirs": sd.max() * np.array([0.85, 0.42]),
        "ours": [thin_sd.min(), 0.7 * sd.max()],
        "kind": ["mean field", "overdispersed"],
        "name": ["mean field", "repaired"],
    }
).assign(panel="Sd")
show(
    p9.ggplot(pairs, p9.aes("theirs", "ours", colour="kind"))
    + p9.geom_abline(colour="#999999", linetype="dashed")
    + p9.geom_point(size=2.5, stroke=0, alpha=0.8)
    + p9.geom_text(p9.aes(label="name"), names, size=12, va="bottom")
    + p9.facet_wrap("panel", scales="free")
    + p9.scale_colour_manual(COLOURS, guide=None)
    + p9.labs(x="The package's", y="Ours"),
    alt="Our means and sds of the 32 changes against the package's. The "
    "means lie on the diagonal. The mean-field sds fall below it, and the "
    "repaired ones lie near it.",
    size=(6.4, 3.1),
)

# %% tags=["remove-input"]
gap = (abs(change.numpy() - mean) / sd).max()
thin, ratio = thin_sd / sd, change_sd.numpy() / sd
agree = claim(
    gap < 0.2 and thin.min() < 0.7 < ratio.min() <= ratio.max() < 1.1,
    "Our means and repaired sds are close to the package's.",
)
say(
    f"""Our means are within about {gap:.1f} sds of the package's. Mean
field's sds fall as low as {thin.min():.1f} times the package's, and the
repaired ones no lower than {ratio.min():.1f}.
{"A few dozen lines have taken us most of the way." if agree else ""}
The package is quicker, and we use it from here on."""
)

# %% [markdown]
# ## Criticise it again
#
# A new model has to face the tests that the old one failed. For the
# predictive check we pick something that the noise was not designed to
# match: how many of the counts are zero.

# %%
rng = np.random.default_rng(seed)
fakes = {
    "Multinomial": [fake_counts(model, rng) for _ in range(100)],
    "With noise": [
        fake_counts(noisy, rng, noisy.noise_sd_) for _ in range(100)
    ],
}
zeros = {name: np.mean(np.equal(each, 0)) for name, each in fakes.items()}

# %% tags=["remove-input"]
real_zeros = np.mean(counts.to_numpy() == 0)
claim(
    abs(zeros["With noise"] - real_zeros) < 0.03
    and zeros["Multinomial"] < real_zeros - 0.15,
    "Only the model with noise predicts about the right number of zeros.",
)
say(
    f"""Of the real counts, {real_zeros:.0%} are zero. The multinomial
expects {zeros["Multinomial"]:.0%}, and the model with noise
{zeros["With noise"]:.0%}. (`model.diagnose(x, counts)` runs checks of this
kind on any fit.)"""
)

# %% [markdown]
# Then we shuffle again, and this time add a rival that needs no model of
# counting at all. Add a half to each count, to be rid of the zeros. Take
# the logarithms, and subtract the child's average. These *centred
# log-ratios* are rough estimates of the scores, and a $t$-test can compare
# them between the groups.


# %%
def log_ratio_test(x):
    logs = np.log(counts.to_numpy() + 0.5)
    ratios = logs - logs.mean(1, keepdims=True)
    ill = x[:, 0] > 0
    return ttest_ind(ratios[ill], ratios[~ill], equal_var=False).pvalue


# %% tags=["hide-input"]
found["Log-ratio test"] = [
    (log_ratio_test(each) < 0.05).sum() for each in labellings
]
shuffled = found.iloc[1:].melt().value_counts().reset_index()
real = found.iloc[:1].melt()
order = {"variable": pd.CategoricalDtype(found.columns)}
show(
    p9.ggplot(shuffled.astype(order), p9.aes("value", "count"))
    + p9.geom_col(p9.aes(fill="variable"), width=0.9)
    + p9.geom_vline(p9.aes(xintercept="value"), real.astype(order), size=1)
    + p9.geom_text(
        p9.aes(y=0.7 * shuffled["count"].max()),
        real.astype(order),
        label=" real",
        ha="left",
        size=12,
    )
    + p9.facet_wrap("variable", ncol=1)
    + p9.expand_limits(x=[0, C])
    + p9.scale_y_continuous(breaks=lambda ends: [0, int(ends[1] * 0.8)])
    + p9.scale_fill_manual(INK, guide=None)
    + p9.labs(x=f"Taxa flagged, of {C}", y="Shuffles"),
    alt="Histograms of the number of taxa flagged after a shuffle, with a "
    "line at the number for the real diagnoses. The multinomial flags "
    "about twenty after a shuffle. The model with noise and the log-ratio "
    "test flag one or two, far fewer than with the real diagnoses.",
    size=(6.4, 4.0),
)

# %% tags=["remove-input"]
false_alarms = found.iloc[1:].mean() / C
best = results[0]["With noise"]
tested = log_ratio_test(x) < 0.05
text = f"""With noise in the model, false alarms fall from
{false_alarms["Multinomial"]:.0%} to {false_alarms["With noise"]:.0%}, and
the $t$-test raises {false_alarms["Log-ratio test"]:.0%}."""
if claim(
    false_alarms.iloc[1:].between(0.03, 0.08).all()
    and (found.iloc[0] > found.iloc[1:].max()).iloc[1:].all(),
    "The model with noise and the t-test both raise about 5% of false "
    "alarms, and flag more taxa on the real diagnoses than on any shuffle.",
):
    text += """ Both keep their promise, and both find more in the real
diagnoses than in any shuffle. So the disease does leave a mark."""
say(text)

# %% [markdown]
# ## So which bacteria differ?
#
# The study's authors reported four groups of related taxa that are more
# abundant in the disease, and three that are less. Here is each taxon that
# our model flags, and in grey any that only the $t$-test does. The arrows
# show what the paper says of the taxon's group.

# %% tags=["hide-input"]
PAPER = {
    # Enterobacteriaceae, Pasteurellaceae, Veillonellaceae, Fusobacteriaceae
    "Paper: more": """other_Enterobacteriaceae Haemophilus Veillonella
        Dialister Phascolarctobacterium Fusobacterium""",
    # Erysipelotrichales, Bacteroidales, and the rest of Clostridiales
    "Paper: less": """other_Erysipelotrichaceae Holdemania Eubacterium
        Bacteroides Parabacteroides Odoribacter other_Bacteroidales
        other_Barnesiellaceae other_Rikenellaceae Blautia Coprococcus Dorea
        Faecalibacterium Lachnospira Oscillospira Roseburia Ruminococcus
        other_Clostridiaceae other_Clostridiales other_Lachnospiraceae
        other_Ruminococcaceae""",
}
paper = {taxon: k for k, taxa in PAPER.items() for taxon in taxa.split()}
best = best.assign(
    paper=[paper.get(taxon, "Not named") for taxon in best.index],
    taxon=best.index.str.replace("other_", "other "),
    tested=tested,
)
shown = best[best["flagged"] | tested].sort_values("mean")
SAYS = {"Paper: more": "▲", "Paper: less": "▼", "Not named": "–"}
edge = shown["upper"].max() + 0.6
show(
    p9.ggplot(shown, p9.aes("taxon", "mean"))
    + p9.geom_hline(yintercept=0, size=0.4)
    + p9.geom_pointrange(
        p9.aes(ymin="lower", ymax="upper", colour="flagged"), size=0.7
    )
    + p9.geom_text(
        p9.aes(y=edge, label="says"),
        shown.assign(says=shown["paper"].map(SAYS)),
        size=12,
    )
    + p9.scale_x_discrete(limits=list(shown["taxon"]))
    + p9.scale_y_continuous(
        breaks=[-2, 0, 2, edge], labels=["−2", "0", "2", "Paper"]
    )
    + p9.scale_colour_manual(
        {True: INK["With noise"], False: INK["unclear"]}, guide=None
    )
    + p9.coord_flip()
    + p9.labs(x="", y="Change in score"),
    alt="Intervals for the flagged taxa, with an arrow for the direction "
    "that the paper reports. Enterobacteriaceae, Haemophilus, Veillonella "
    "and Dialister rise, and Roseburia and Lachnospira fall most.",
    size=(6.4, 4.0),
)

# %% tags=["remove-input"]
named = best[best["flagged"] & (best["paper"] != "Not named")]
agrees = (named["mean"] > 0) == (named["paper"] == "Paper: more")
top = best.loc[best["mean"].idxmax()]
claim(
    agrees[named["mean"].abs() > 0.5].all(),
    "Every large flagged change goes the way that the paper reports.",
)
claim(
    not best["flagged"]["Fusobacterium"]
    and "Fusobacterium" in counts.columns[noisy.noise_sd_.argsort()[-3:]],
    "Fusobacterium is not flagged, and is among the three noisiest taxa.",
)
bacteroidales = best.loc[PAPER["Paper: less"].split()[3:9]]
claim(
    list(bacteroidales.index[bacteroidales["flagged"]]) == ["Bacteroides"]
    and 0 < best["lower"]["Bacteroides"] < 0.05,
    "Of the six taxa of the Bacteroidales only Bacteroides is flagged, "
    "barely, and as rising.",
)
say(
    f"""The $t$-test shares {(best["flagged"] & tested).sum()} of our
{best["flagged"].sum()} flagged taxa. The paper speaks of {len(named)}, and
agrees on the direction of {"all" if agrees.all() else agrees.sum()} of
them. That checks our method and not their finding, since these are some of
the same children. We miss two of their groups. Fusobacterium varies too
much from child to child. And of the Bacteroidales we flag only Bacteroides,
barely, and as rising where the paper has the group falling.

If all you want is a list, the $t$-test will do. The model also gives sizes
that do not depend on the half that we added: against the average taxon,
the {top["taxon"]} are between {np.exp(top["lower"]):.0f} and
{np.exp(top["upper"]):.0f} times as abundant in the disease. And it can
simulate the next study, or take in more features.

Two cautions go with any such list. Among {C} intervals, one or two will
exclude zero by chance. And shares cannot tell whether one taxon grew or the
others died back."""
)

# %% [markdown]
# ## Summary

# %% tags=["remove-input", "headline"]
say(
    f"""Real counts vary more than a multinomial allows. With the diagnoses
shuffled, plain softmax regression still links
{false_alarms["Multinomial"]:.0%} of gut bacteria to Crohn's disease. Adding
noise to each child's scores cuts that to
{false_alarms["With noise"]:.0%}."""
)

# %% [markdown]
# - Good inference cannot save a wrong model. Shuffle the feature to learn
#   whether something is wrong, and simulate from the fit to learn what.
# - When rows differ, it is their number that limits what you can learn.
#   On your own counts, use `SoftmaxRegression()` with no options: it adds
#   the noise, and learns the prior too.
# - To put the softmax factor in a model of your own, give its scores a
#   Gaussian $q$, and call `expected_logsumexp` in your ELBO.
#
# Counts of words are overdispersed too, and we take the noise with us to
# [a whole vocabulary](many-classes.ipynb).
#
# ## Exercises
#
# ### Exercise 1
#
# The budget for the study is cut to a quarter. Would you keep a quarter of
# the children, or a quarter of each child's reads? Try both, and see what
# each model advises. The first figure's `changes(x, counts, name)` fits
# either of the `MODELS`.

# %% tags=["solution"]
rng = np.random.default_rng(seed)
thinned = counts.apply(lambda column: rng.binomial(column, 0.25))
studies = {"reads": (x, thinned), "children": (x[::4], counts[::4])}
wider = {
    (name, cut): (changes(*study, name)["sd"] / full["sd"]).median()
    for name, full in results[0].items()
    for cut, study in studies.items()
}
a, b, c, d = wider.values()
claim(
    abs(a / b - 1) < 0.15 and d > 1.2 * c,
    "Only the model with noise sees that children matter more than reads.",
)
say(
    f"""To the multinomial it is all one: its typical interval grows {a:.1f}
times with fewer reads, and {b:.1f} times with fewer children. With noise
the figures are {c:.1f} and {d:.1f}. Keep the children."""
)

# %% [markdown]
# ### Exercise 2
#
# `load_haber()` has counts of eight types of cell in the intestines of ten
# mice, from
# [Haber and colleagues](../reference/bibliography.md#haber2017). Which
# types change in the two mice with Salmonella, against the four controls?
# What do the models find if you set two controls against the other two?

# %% tags=["solution"]
mice = load_haber().set_index("Mouse")
cells = mice.filter(regex="Control|Salm", axis=0)
infected = cells.index.str.startswith("Salm")[:, None] - 0.5
plain, careful = (changes(infected, cells, name) for name in MODELS)
halves = [np.isin(range(4), [0, i])[:, None] - 0.5 for i in (1, 2, 3)]
alarms = [
    sum(changes(half, cells[:4], name)["flagged"].sum() for half in halves)
    for name in MODELS
]
kept = careful.index[careful["flagged"]]
margin = careful.loc[kept, ["lower", "upper"]].abs().min(axis=1)
claim(
    list(kept[margin > 0.1]) == ["Enterocyte"]
    and alarms[0] > 10
    and alarms[1] < 3,
    "With noise only enterocytes clearly change, and controls look alike.",
)
say(
    f"""The multinomial flags {plain["flagged"].sum()} types, and the model
with noise {len(kept)}: {", ".join(kept)}. Only the enterocytes' interval is
well clear of zero. There are three ways to halve the controls, which makes
24 intervals with nothing to find. The multinomial flags {alarms[0]} of
them, and the model with noise {alarms[1]}. Thousands of cells are still
only a few mice."""
)

# %% [markdown]
# ### Exercise 3
#
# Perhaps the controls are alike, and each ill gut is ill in its own way.
# The package allows for that, but does not report it, so build it into our
# model. Let the disease multiply every noise variance by one factor, and
# learn it. Before you believe the answer, check that you can recover a
# factor of 3 from fake counts.


# %% tags=["solution"]
def noise_factor(y):
    def unequal(log_factor, log_psi, **rest):
        log_psi = log_psi + log_factor * X[:, :1]  # child, taxon
        return elbo(log_psi=log_psi, y=y, **rest)

    fitted = maximise(unequal, start | {"log_factor": torch.tensor(0.0)})
    return fitted["log_factor"].exp().item()


rng = np.random.default_rng(seed)
fake = fake_counts(noisy, rng, noisy.noise_sd_ * 3 ** (x / 2))
planted, factor = noise_factor(torch.tensor(fake * 1.0)), noise_factor(y)
say(
    f"""Only $\\psi$ changes, and autograd does the rest. We find a factor
of {planted:.1f} in the fake counts, and {factor:.1f} in the real ones."""
)
if claim(
    2.3 < planted < 3.7 and 0.8 < factor < 1.25,
    "A planted factor of 3 is roughly found, and the real one is about 1.",
):
    say(
        """So we could have seen such an effect, and the idea gets no
support: these controls are as varied as the children with the disease."""
    )

# %% [markdown]
# ## Further reading
#
# [Gabry and colleagues](../reference/bibliography.md#gabry2019) take
# another model through the same cycle of fitting, checking and repair. Let
# the noise be correlated between classes, and you have the heart of
# [Blei and Lafferty](../reference/bibliography.md#blei2005)'s topic model,
# which we [build later](../beyond/correlated-topics.ipynb).
