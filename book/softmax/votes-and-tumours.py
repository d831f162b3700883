# %% [markdown]
# # Votes and tumours
#
# What does a posterior let us decide? Four childhood cancers look much
# alike under a microscope, but need different treatment.
# [Khan and colleagues](../reference/bibliography.md#khan2001) measured the
# activity of 2308 genes in 83 such tumours. Suppose that we run the
# laboratory. For each new tumour we may give a diagnosis, or refer it to a
# specialist, who is always right but costs time and money.
#
# We trained a softmax regression on 63 of the tumours. Here is how sure it
# is of each of the other twenty, with a cross where its diagnosis is wrong.
# We refer those in the shaded zone. Move the slider to make mistakes
# dearer.

# %% tags=["parameters"]
folds = 5  # for cross-validation
components = 10  # principal components of the genes
repeats = 20  # small studies of each size, in the test of decisions
seed = 0

# %% tags=["imports"]
import warnings

import numpy as np
import pandas as pd
import plotnine as p9
import torch
from sklearn.decomposition import PCA
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from niceneuron.datasets import load_anes96, load_khan, load_results
from niceneuron.notebook import claim, say, show, slider, table
from niceneuron.plot import COLOURS
from niceneuron.softmax import (
    ApproximationWarning,
    FormulaRegression,
    SoftmaxRegression,
)

torch.set_default_dtype(torch.float64)
# The Gaussian is doubtful here. We look into that, with MCMC beside it.
warnings.simplefilter("ignore", ApproximationWarning)

# %% tags=["hide-input"]
tumours = load_khan()
genes = tumours.filter(regex="^V").to_numpy()
kinds, labels = np.unique(tumours["tumour"].tolist(), return_inverse=True)
train = (tumours["split"] == "train").to_numpy()
X, y = genes[train], labels[train]
X_test, y_test = genes[~train], labels[~train]
BLUE, RED = COLOURS["corrected"], COLOURS["scikit-learn"]

symmetric = SoftmaxRegression.infer_net(symmetric=True)
first = make_pipeline(StandardScaler(), symmetric)
p = first.fit(X, y).predict_proba(X_test)
cases = pd.DataFrame({"sure": p.max(1), "wrong": p.argmax(1) != y_test})
cases["rank"] = cases["sure"].rank(method="first")


def plot_cases(cost):
    edge = 1 - 1 / cost
    referred = cases["sure"] < edge
    missed = (cases["wrong"] & ~referred).sum()
    zone = {"xmin": 0, "xmax": len(cases) + 1, "ymin": 0, "ymax": edge}
    return (
        p9.ggplot(cases, p9.aes("rank", "sure"))
        + p9.annotate("rect", fill="#999999", alpha=0.25, **zone)
        + p9.geom_point(data=cases[~cases["wrong"]], colour=BLUE, size=3)
        + p9.geom_point(
            data=cases[cases["wrong"]], shape="x", size=4, stroke=1.5
        )
        + p9.annotate(
            "text",
            len(cases),
            0.12,
            label=f"{referred.sum()} referred, {missed} misdiagnosed",
            ha="right",
            size=14,
        )
        + p9.scale_y_continuous(limits=(0, 1), breaks=[0, 0.5, 1])
        + p9.labs(x="Tumour, from least to most sure", y="Top probability")
    )


slider(
    {str(cost): plot_cases(cost) for cost in (1, 2, 3, 5, 10, 20)},
    label="Cost of a mistake, in referrals",
    start="3",
    alt="The probability of the likeliest diagnosis for twenty tumours. "
    "The three mistakes are among the less sure. As mistakes cost more, a "
    "shaded zone of referral rises over them, and then over correct ones.",
    size=(6.4, 3.2),
)

# %% [markdown]
# ## From a probability to a decision
#
# Let a referral cost 1 and a mistake cost $L$. If we name class $c$, we are
# wrong with probability $1 - P(c \mid x, \text{data})$, and expect to pay
# $L$ times that. The best class to name is the likeliest, and naming it
# beats a referral when
#
# $$
# \max_c P(c \mid x, \text{data}) > 1 - \frac{1}{L}.
# $$
#
# That is the edge of the shaded zone. Here is the rule, and the bill that
# it runs up once the true labels are known.


# %%
def average_cost(p, truth, L):
    refer = p.max(1) < 1 - 1 / L
    wrong = p.argmax(1) != truth
    return np.where(refer, 1, L * wrong).mean()


# %% [markdown]
# Referring everybody costs exactly 1, so that is the figure to beat. Notice
# what the rule needs. It is not enough for the model to pick the right
# class: when it says 95%, it must be wrong only one time in twenty. Such
# probabilities are called *calibrated*. The rest of this chapter is about
# getting them from very few rows.
#
# ## Two kinds of doubt
#
# The rule uses only the
# [posterior predictive](regression.ipynb#predicting-with-a-posterior), an
# average over the weights. The spread round that average settles another
# decision: whether to collect more data. Compare the tumours with our
# [voters](../reference/bibliography.md#anes1996). We predict their party
# from their views, age, income and education. For a table like theirs it is
# handy to write a *formula*, with the class before the `~` and the features
# after it. `scale` standardises a column, and `C` marks a category. We keep
# to the guide's model, `SoftmaxRegression.infer_net()`. The package's own
# defaults are different, and this chapter shows some of the reasons.

# %%
survey = load_anes96()
parties = ["Democrat", "Independent", "Republican"]
survey["party"] = pd.cut(survey["PID"], [-1, 1, 4, 6], labels=parties)
formula = "party ~ scale(selfLR) + scale(age) + scale(income) + C(educ)"
voters = FormulaRegression(formula, SoftmaxRegression.infer_net())
voters = voters.fit(survey)


# %% tags=["hide-input"]
def favourites(model, rows, panel):
    p = model.predict_proba(rows)
    top = np.arange(len(p)), p.argmax(1)
    lower, upper = model.predict_interval(rows, level=0.9)
    frame = pd.DataFrame(
        {"sure": p[top], "lower": lower[top], "upper": upper[top]}
    )
    return frame.assign(rank=frame["sure"].rank(), panel=panel)


doubts = [
    favourites(voters, survey.sample(20, random_state=seed), "Voters"),
    favourites(first[-1], first[0].transform(X_test), "Tumours"),
]
show(
    p9.ggplot(pd.concat(doubts), p9.aes("rank", "sure"))
    + p9.geom_pointrange(
        p9.aes(ymin="lower", ymax="upper"), colour=BLUE, fatten=2.5
    )
    + p9.facet_wrap("panel")
    + p9.scale_y_continuous(breaks=[0, 0.5, 1])
    + p9.labs(x="Case, from least to most sure", y="Top probability"),
    alt="The top probability of twenty tumours and twenty voters, with 90% "
    "intervals. The voters' intervals are short, "
    "and most of the tumours' run from zero to one.",
    size=(6.4, 2.9),
)

# %% tags=["remove-input"]
widths = [(each["upper"] - each["lower"]).median() for each in doubts]
claim(
    widths[0] < 0.2 and widths[1] > 0.9,
    "A typical interval is short for a voter, and spans nearly everything "
    "for a tumour.",
)
say(
    f"""Both models are often unsure, but look at the 90% intervals. With
{len(survey)} voters, every draw of the weights tells the same story: people
who look like this one back different parties. That is *aleatoric*
uncertainty. More voters would change little, and we should ask better
questions instead.

With {len(X)} tumours and {X.shape[1]} genes, each draw is nearly certain,
and the draws disagree. That is *epistemic* uncertainty, or ignorance, which
more tumours would cure. Until they come, the prior has a large say, so we
had better look at it."""
)

# %% [markdown]
# ## Pin no class
#
# So far we have pinned one class's score at zero. That looked like mere
# bookkeeping, but it is part of the prior. A score adds up $K$ standardised
# genes, so if each coefficient has prior sd $\lambda$, the score has sd
# about $\lambda \sqrt K$. At $\lambda = 1$ that is nearly 50. What does
# such a prior expect of a tumour? (`X` and `y` hold the training set.)

# %%
torch.manual_seed(seed)
scores = X.shape[1] ** 0.5 * torch.randn(100_000, 4)
scores[:, -1] = 0  # the pinned class
expected = scores.softmax(1).mean(0)

# %% tags=["remove-input"]
claim(
    abs(expected[-1] - 1 / 8) < 0.01,
    "Under a wide prior the pinned class has a probability of an eighth.",
)
say(
    f"""It gives each free class {expected[:-1].mean():.2f}, and the pinned
class only {expected[-1]:.2f}. To win, the pinned class needs all three of
the others to be negative, which happens one time in eight.

The cure is to give every class the same prior, with `symmetric=True`. The
data still cannot see a shift that all the scores share, but the prior keeps
that shift finite, and the softmax ignores it. The package then reports
each weight as a difference from the average class. Here is what the choice
does to the twenty test tumours."""
)

# %% tags=["hide-input"]
NAMES = ["Burkitt lymphoma", "Ewing sarcoma", "Neuroblastoma"]
NAMES += ["Rhabdomyosarcoma"]


def on_test(model):
    p = model.predict_proba(X_test)
    right = (p.argmax(1) == y_test).sum()
    return {"Right, of 20": right, "Log loss": log_loss(y_test, p)}


pins = {
    name: make_pipeline(
        StandardScaler(), SoftmaxRegression.infer_net(reference=c)
    )
    for c, name in enumerate(NAMES)
}
pins = {name: model.fit(X, y) for name, model in pins.items()}
pins = pd.DataFrame(
    map(on_test, [*pins.values(), first]),
    index=pd.Index([*pins, "None (symmetric)"], name="Pinned class"),
)
table(pins, digits={"Right, of 20": 0, "Log loss": 2})

# %% tags=["remove-input"]
right = pins["Right, of 20"]
claim(
    right.idxmax() == NAMES[-1] and np.ptp(right) >= 4,
    "The guide's pin happens to be the best, and the worst is far behind.",
)
say(
    f"""The guide's model pins the last class, and we might have
boasted of {right.iloc[3]} out of 20. That was the luck of the alphabet: the
same model can score {right.min()}. The symmetric prior's {right.iloc[-1]}
does not depend on what the cancers are called, and we keep it from here on.
It is the model `first`, which drew the picture at the top of the page."""
)

# %% [markdown]
# ## A wide prior, and a narrow Gaussian
#
# Next, how wide should the prior be? With more genes than tumours the
# classes can always be separated, and we
# [have seen](error-bars.ipynb#when-the-posterior-is-skewed) that this
# strains the Gaussian. Take the smallest case: one gene, and two tumours of
# different kinds, at $x = -1$ and $x = 1$. With two classes only the
# difference of the scores matters, so let that be $B x + m$.
#
# With only two weights there is an easy way to draw from the exact
# posterior. Draw from the prior, and keep each draw with a probability
# equal to its likelihood. This is *rejection sampling*. Its draws are the
# dots on the left below, where the ellipse holds 95% of our Gaussian. On
# the right is what each predicts for a new tumour.


# %%
def exact_draws(scale):
    B, m = scale * torch.randn(2, 20_000)
    likelihood = (1 - (m - B).sigmoid()) * (m + B).sigmoid()
    keep = torch.rand(len(B)) < likelihood
    return B[keep], m[keep]


# %% tags=["hide-input"]
gene = torch.linspace(-1.2, 1.2, 97)
PANELS = ["Draws: m/λ against B/λ", "Probability against x"]
in_between = {}


def plot_wedge(scale):
    torch.manual_seed(seed)
    B, m = exact_draws(scale)
    fit = SoftmaxRegression.infer_net(scale, scale, reference=0)
    fit.fit([[-1.0], [1.0]], [0, 1])
    angle = np.linspace(0, 2 * np.pi, 101)
    # By symmetry the two weights are uncorrelated. 2.448 sds hold 95%.
    u = fit.coef_[1, 0] + 2.448 * fit.coef_sd_[1, 0] * np.cos(angle)
    v = fit.intercept_[1] + 2.448 * fit.intercept_sd_[1] * np.sin(angle)
    exact = (gene[:, None] * B + m).sigmoid().mean(1).numpy()
    gaussian = fit.predict_proba(gene[:, None].numpy())[:, 1]
    in_between[scale] = exact[68], gaussian[68]  # at x = 0.5

    def part(u, v, panel, kind):
        columns = {"u": u, "v": v, "panel": PANELS[panel], "kind": kind}
        return pd.DataFrame(columns)

    dots = part(B / scale, m / scale, 0, "exact")[:1200]
    dots = dots.query("-2 < u < 3.6 and -2.8 < v < 2.8")
    lines = [
        part(u / scale, v / scale, 0, "corrected"),
        part(gene, exact, 1, "exact"),
        part(gene, gaussian, 1, "corrected"),
    ]
    names = part([0.65, -0.55], [0.5, 0.85], 1, ["exact", "corrected"])
    return (
        p9.ggplot(dots, p9.aes("u", "v", colour="kind"))
        + p9.geom_point(size=0.9, stroke=0, alpha=0.3)
        + p9.geom_path(data=pd.concat(lines), size=1.1)
        + p9.geom_point(data=part([-1, 1], [0, 1], 1, "exact"), size=3)
        + p9.geom_blank(data=part([-2, 3.6], [-2.8, 2.8], 0, "exact"))
        + p9.geom_text(
            p9.aes(label="name"),
            names.assign(name=["exact", "Gaussian"]),
            size=12,
        )
        + p9.facet_wrap("panel", scales="free")
        + p9.scale_colour_manual(COLOURS, guide=None)
        + p9.labs(x="", y="")
    )


slider(
    {str(scale): plot_wedge(scale) for scale in (1, 3, 10, 30, 100)},
    label="Prior sd, λ",
    start="30",
    alt="Left, exact draws of a slope and an intercept fill a wedge. As "
    "the prior widens, the Gaussian's ellipse shrinks inside it. Right, "
    "the exact prediction stays a gentle ramp, while the Gaussian's "
    "steepens towards a step.",
    size=(6.4, 3.2),
)

# %% tags=["remove-input"]
exact, gaussian = in_between[30]
claim(
    abs(exact - in_between[10][0]) < 0.03 and gaussian > exact + 0.15,
    "As the prior widens the exact prediction settles, and the Gaussian's "
    "grows overconfident.",
)
say(
    f"""The two labels say only that the boundary lies between the tumours,
or $|m| < B$, so a wide prior is cut down to a wedge. Widening it
further magnifies the wedge, but its shape stays the same, and so do the
exact predictions. The Gaussian, though, is heavily penalised for spilling
over the wedge's sides, all the more by our bound, which loosens as
variances grow. It retreats to
the middle, and becomes sure of where the boundary is. At $\\lambda = 30$
and $x = 0.5$ it gives a probability of {gaussian:.2f}, where the exact
answer is {exact:.2f}.

Does that happen to real tumours? To keep MCMC affordable, we reduce the
genes to their {components} leading *principal components*, the directions
in which tumours differ most. We score each prior by *cross-validation*,
which splits the training tumours into {folds} folds, and predicts each fold
from the others."""
)

# %%
splitter = StratifiedKFold(folds, shuffle=True, random_state=seed)


def cross_validate(*steps):
    scores = cross_val_score(
        make_pipeline(*steps), X, y, cv=splitter, scoring="neg_log_loss"
    )
    return -scores.mean()


by_scale = {
    scale: cross_validate(
        StandardScaler(),
        PCA(components, svd_solver="full"),
        SoftmaxRegression.infer_net(prior_scale=scale, symmetric=True),
    )
    for scale in (0.01, 0.03, 0.1, 0.3, 1, 3, 10)
}

# %% tags=["hide-input"]
# The same with inference="mcmc" takes minutes, so it is stored, for the
# default parameters only. `python -m experiments.tumours` makes it.
stored = load_results("tumour_priors").set_index("scale")
same = stored[["folds", "components", "seed"]] == [folds, components, seed]
losses = pd.DataFrame({"corrected": pd.Series(by_scale)})
if same.all(axis=None):
    losses["MCMC"] = stored["loss"]
lines = losses.reset_index(names="scale").melt("scale")
ends = lines[lines["scale"] == lines["scale"].max()]
show(
    p9.ggplot(lines, p9.aes("scale", "value", colour="variable"))
    + p9.geom_line(size=0.9)
    + p9.geom_point(size=2)
    + p9.geom_text(
        p9.aes(x="scale * 1.2", label="name"),
        ends.assign(name=["Gaussian", "MCMC"][: len(ends)]),
        ha="left",
        size=12,
    )
    + p9.scale_x_log10(labels=lambda ticks: [f"{t:g}" for t in ticks])
    + p9.expand_limits(x=40, y=0)
    + p9.scale_colour_manual(COLOURS, guide=None)
    + p9.labs(x="Prior sd, λ", y="Log loss"),
    alt="Cross-validated log loss against the prior's sd. The Gaussian and "
    "MCMC fall together at first. Then MCMC's stays level, while the "
    "Gaussian's climbs steeply.",
    size=(6.4, 3.0),
)

# %% tags=["remove-input"]
widest = losses.iloc[-1]
text = f"""The Gaussian's loss is {losses["corrected"].min():.2f} at best,
and {widest["corrected"]:.1f} with the widest prior."""
if "MCMC" not in losses:
    text += " (MCMC's curve is stored for the default parameters only.)"
elif claim(
    np.ptp(losses["MCMC"].loc[0.3:]) < 0.08
    and widest["corrected"] > 5 * widest["MCMC"]
    and stored["r_hat"].max() < 1.05,
    "A wide prior ruins the Gaussian's log loss, and not MCMC's.",
):
    text += f""" From that curve alone we would blame the prior. But with
the same prior MCMC scores {widest["MCMC"]:.2f}, so the fault is the
Gaussian's."""
say(
    text
    + """ When `fit` suspects this it gives an `ApproximationWarning`, which
we silenced. With `inference="auto"`, the package's default, it goes on to
sample instead or, if that is too dear, widens the Gaussian."""
)

# %% [markdown]
# ## Choose the genes
#
# Our prior has one more odd belief: that all 2308 genes matter equally.
# Most have nothing to do with these cancers, and each adds its doubtful
# coefficient to every score. So let `SelectKBest` keep only the $k$ genes
# whose means differ most between the classes, relative to the spread within
# a class.
#
# Choosing genes is learning, because it looks at the labels. So it goes in
# the pipeline, to be done afresh in each fold. The first exercise shows
# what happens otherwise.


# %%
def steps(k, scale=1.0):
    model = SoftmaxRegression.infer_net(prior_scale=scale, symmetric=True)
    return SelectKBest(k=k), StandardScaler(), model


by_genes = {k: cross_validate(*steps(k)) for k in (10, 30, 100, 300, 2308)}
k = min(by_genes, key=by_genes.get)
final = make_pipeline(*steps(k)).fit(X, y)

# %% tags=["hide-input"]
sampled = load_results("tumour_tests").set_index("genes")
rows = {}
for n, model in {X.shape[1]: first, k: final}.items():
    rows[n, "Gaussian"] = list(on_test(model).values())
    if n in sampled.index:
        rows[n, "MCMC"] = list(sampled.loc[n, ["right", "loss"]])
tested = pd.DataFrame(rows, index=pins.columns).T
tested = tested.rename_axis(["Genes", "Posterior"])
say(
    f"""Cross-validation picks {k} genes, with a log loss of
{by_genes[k]:.2f} against {by_genes[2308]:.2f} for them all. Here is the
verdict of the test tumours, which had no part in that choice."""
)
table(tested, digits={"Genes": 0, "Right, of 20": 0, "Log loss": 2})

# %% tags=["remove-input"]
loss = tested["Log loss"].unstack().reindex(columns=["Gaussian", "MCMC"])
if claim(
    (loss.loc[k] < 0.6 * loss.loc[2308]).all()
    and (loss["MCMC"] > loss["Gaussian"]).all(),
    "Choosing genes helps both posteriors, and MCMC has the higher loss.",
):
    say(
        """Choosing genes helps, whichever way we find the posterior. But
this time MCMC has the higher loss, though it is nearer the true posterior.
It is more cautious than the Gaussian, and on these tumours the caution is
not needed."""
    )

# %% [markdown]
# ## Does the posterior pay?
#
# Twenty easy tumours cannot tell us, so we make the task harder, as it
# would be for a rarer disease. We train on just a few tumours of each kind,
# picked at random from all 83, and decide on the rest. Each such study
# chooses its own $k$ genes.
#
# The Gaussian's posterior predictive has two rivals, which use the same
# genes and the same rule, but only one set of weights. The *plug-in* takes
# the posterior's mean. Scikit-learn's `LogisticRegression` takes its peak,
# also called the *MAP* estimate. The figure averages over repeated studies.


# %%
def small_study(n, rng, scale=1.0):  # n tumours of each kind
    of_kind = (np.flatnonzero(labels == c) for c in range(4))
    seen = np.concatenate([rng.permutation(each)[:n] for each in of_kind])
    pipeline = make_pipeline(*steps(k, scale))
    model = pipeline.fit(genes[seen], labels[seen])[-1]
    Z = pipeline[:-1].transform(genes)
    peak = LogisticRegression(C=scale**2, solver="newton-cg", tol=1e-8)
    peak.fit(Z[seen], labels[seen])

    new = np.delete(Z, seen, axis=0)
    scores = torch.tensor(new @ model.coef_.T + model.intercept_)
    return np.delete(labels, seen), {
        "posterior": model.predict_proba(new),
        "plug-in": scores.softmax(1).numpy(),
        "peak": peak.predict_proba(new),
    }


# %% tags=["hide-input"]
COSTS = [1, 2, 5, 10, 20, 50]
INK = {"posterior": BLUE, "plug-in": "#777777", "peak": RED}


def bills(n, scale=1.0):
    rng, rows = np.random.default_rng(seed), []
    for _ in range(repeats):
        truth, predictions = small_study(n, rng, scale)
        for method, p in predictions.items():
            costs = [average_cost(p, truth, L) for L in COSTS]
            rows.append([method, 1 - p.max(1).mean(), *costs])
    frame = pd.DataFrame(rows, columns=["method", "expects", *COSTS])
    return frame.groupby("method").mean()


paid = {n: bills(n) for n in (2, 3, 4, 6, 8)}
top = max(1.2, *(each[COSTS].max(axis=None) for each in paid.values()))


def plot_bills(bill):
    lines = bill[COSTS].reset_index().melt("method", var_name="L")
    return (
        p9.ggplot(lines.astype({"L": float}), p9.aes("L", "value"))
        + p9.geom_hline(yintercept=1, linetype="dashed")
        + p9.annotate(
            "text", 1, 1.1, label="refer all", ha="left", va="bottom"
        )
        + p9.geom_line(p9.aes(colour="method"), size=1.1)
        + p9.scale_x_log10(breaks=COSTS)
        + p9.scale_y_sqrt(limits=(0, top), breaks=[0, 0.25, 1, 2, 4])
        + p9.scale_colour_manual(INK, limits=list(INK))
        + p9.labs(x="Cost of a mistake, L", y="Average cost", colour="")
    )


slider(
    {str(n): plot_bills(bill) for n, bill in paid.items()},
    label="Tumours of each kind",
    alt="Average cost against the cost of a mistake. With two tumours of "
    "each kind the plug-in climbs far above the cost of referring all, and "
    "the other two level off at it. With eight, the plug-in is cheapest "
    "and the posterior dearest.",
    size=(6.4, 3.7),
)

# %% tags=["remove-input"]
few, many = paid[2], paid[8]
claim(
    max(each.loc["posterior", COSTS].max() for each in paid.values()) < 1.02
    and few[20]["plug-in"] > 2,
    "The posterior costs at most about as much as referring all. The "
    "plug-in can cost over twice that.",
)
timid = claim(
    many[20].idxmax() == "posterior"
    and many["expects"]["posterior"] > 3 * many[1]["posterior"]
    and all(
        each[20]["peak"] < each[20]["posterior"] + 0.05
        for each in paid.values()
    ),
    "With eight of each kind the posterior is too cautious, and dearest. "
    "The peak is never much dearer than it.",
)
say(
    f"""Let a mistake cost twenty referrals. With two tumours of each kind,
the plug-in expects to be wrong {few["expects"]["plug-in"]:.0%} of the time,
and is wrong {few[1]["plug-in"]:.0%} of the time. It pays
{few[20]["plug-in"]:.1f} a tumour, where we could have paid 1 with no model
at all. The posterior refers nearly everybody, and pays
{few[20]["posterior"]:.1f}. The peak pays {few[20]["peak"]:.1f}.

Now slide to eight of each kind. The posterior expects to be wrong
{many["expects"]["posterior"]:.0%} of the time, and is wrong
{many[1]["posterior"]:.0%} of the time. It pays {many[20]["posterior"]:.2f},
the peak {many[20]["peak"]:.2f} and the plug-in
{many[20]["plug-in"]:.2f}."""
)
if timid:
    say(
        """So the posterior is insurance, and the premium is needless
referrals. It would be calibrated if the weights really came from our prior,
as they did [in simulation](regression.ipynb#predicting-with-a-posterior).
But that prior thinks any boundary that fits the training tumours as good as
any other, even one that grazes them. These cancers seem to form tight
clusters with wide gaps between, and we never told it so.

The peak does about as well, or better. It lies near the wedge's tip, where
the weights are small and the probabilities mild. But a wider prior takes
that caution away, as the second exercise shows. If you have enough rows to
cross-validate, compare the methods on the cost that you will really pay. If
you have not, the posterior is the safer choice."""
    )

# %% [markdown]
# ## Summary

# %% tags=["remove-input", "headline"]
later = "refers too many" if timid else "matters less"
say(
    f"""A posterior says when to refer a tumour to a specialist. Trained on
eight tumours, with a mistake costing 20 referrals, it pays
{few[20]["posterior"]:.1f} a case, its plugged-in mean
{few[20]["plug-in"]:.1f} and scikit-learn {few[20]["peak"]:.1f}.
With more tumours it {later}."""
)

# %% [markdown]
# - Choose the action with the least expected cost. That needs calibrated
#   probabilities, and not just accuracy.
# - A wide interval round a probability says that more rows would help.
# - With few rows, use the symmetric prior, and choose features inside the
#   folds. If a wide prior seems to do harm, ask MCMC before you blame it.
# - On your own data, start from `SoftmaxRegression()` with no options. It
#   pins no class, learns the prior's width, and checks its Gaussian.
#
# A posterior is only as good as its model. Here the model made us timid,
# and [next](real-counts.ipynb) we meet one that makes us reckless.
#
# ## Exercises
#
# ### Exercise 1
#
# Shuffle the training labels, so that there is nothing to learn. Pick the
# 30 genes that best separate the shuffled classes, and cross-validate the
# accuracy on those. Then move the picking inside the folds.

# %% tags=["solution"]
nonsense = np.random.default_rng(seed).permutation(y)
picked = SelectKBest(k=30).fit_transform(X, nonsense)
model = make_pipeline(*steps(30))
leaky = cross_val_score(model, picked, nonsense, cv=splitter).mean()
honest = cross_val_score(model, X, nonsense, cv=splitter).mean()
commonest = np.bincount(y).max() / len(y)
claim(
    leaky > commonest + 0.1 and honest < commonest + 0.05,
    "Picking genes outside the folds finds skill where there is none.",
)
say(
    f"""Picking first gives an accuracy of {leaky:.0%} on labels that mean
nothing. Picking inside the folds gives {honest:.0%}, and always naming the
commonest class gives {commonest:.0%}. Among so many genes some will match
any labels by luck, the held-out ones included."""
)

# %% [markdown]
# ### Exercise 2
#
# With two tumours of each kind you could hardly tune the prior, and might
# well make it too wide. Which method forgives that? The last figure's
# `bills(n, scale)` gives each method's average cost, with a column for each
# $L$. Try a scale of 10.

# %% tags=["solution"]
careless = bills(2, scale=10)[20]
claim(
    careless["posterior"] < 1.1 < careless["peak"] < careless["plug-in"],
    "With a wide prior, only the posterior is as cheap as referring all.",
)
say(
    f"""At $L = 20$ the posterior pays {careless["posterior"]:.1f}, the peak
{careless["peak"]:.1f} and the plug-in {careless["plug-in"]:.1f}. A wider
prior lets a single set of weights grow, and grow sure of itself. But in the
many directions that eight tumours do not reach, it widens the posterior's
doubt in proportion, and there even the Gaussian is exact."""
)

# %% [markdown]
# ### Exercise 3
#
# Build a rule for unequal costs. Suppose that a mistake costs 3, except
# that missing a Burkitt lymphoma (class 0) costs 30. Write a table with a
# row for each action and a column for each truth, and choose the action
# with the least expected cost. What changes for the model `first`?

# %% tags=["solution"]
p = first.predict_proba(X_test)
equal = np.vstack([3 * (1 - np.eye(4)), np.ones(4)])  # the last row refers
unequal = equal.copy()
unequal[1:4, 0] = 30
before, after = ((p @ cost.T).argmin(1) for cost in (equal, unequal))
changed = before != after
claim(
    np.array_equal(before == 4, p.max(1) < 2 / 3)
    and changed.any()
    and (after[changed] == 4).all(),
    "Equal costs give the chapter's rule, and unequal ones refer more.",
)
say(
    f"""The expected costs are one matrix product. Referrals go from
{(before == 4).sum()} to {(after == 4).sum()}, because a chance of Burkitt
lymphoma of one in thirty now costs as much as a referral. We did not have
to fit again, since the costs play no part in the posterior."""
)

# %% [markdown]
# ## Further reading
#
# [Khan and colleagues](../reference/bibliography.md#khan2001) diagnosed
# these tumours with neural networks.
# [Guo and colleagues](../reference/bibliography.md#guo2017) measure the
# calibration of deep networks, and repair it with held-out data, as we do
# in [a later chapter](../beyond/uncertain-fusion.ipynb).
