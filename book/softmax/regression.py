# %% [markdown]
# # Softmax regression
#
# A pollster knows a voter's age and income, and wants their party. A doctor
# has a tumour's gene activity and four diagnoses to choose from. A
# historian has the date of a speech, and wonders how often it will use each
# of a thousand words. How do we get probabilities for several classes, with
# error bars that say how far to trust them?
#
# Here is the answer for
# [American voters in 1996](../reference/bibliography.md#anes1996), who
# placed their own views on a seven-point scale from left to right. Dots are
# the shares that chose each party, and are larger where more people were
# asked. Curves are the model's probabilities, and bands are its 95%
# intervals. Move the slider to interview more people.

# %% tags=["parameters"]
N = 1000  # rows
K = 6  # features
C = 4  # classes
T = 10  # counts in each row
repeats = 20  # data sets of each size, for the error curve
seed = 0

# %% tags=["imports"]
import warnings

import daft
import numpy as np
import pandas as pd
import plotnine as p9
import torch

from niceneuron.datasets import load_anes96
from niceneuron.notebook import claim, say, show, slider, table
from niceneuron.plot import COLOURS, PALETTE
from niceneuron.softmax import FitWarning, SoftmaxRegression

torch.set_default_dtype(torch.float64)

# %% tags=["hide-input"]
PARTIES = {
    "Republican": PALETTE[4],
    "Independent": PALETTE[2],
    "Democrat": PALETTE[0],
}
survey = load_anes96().sample(frac=1, random_state=seed)
# The survey has seven labels. Those who only lean count as independent.
merged = survey["PID"].map(dict(enumerate([2, 2, 1, 1, 1, 0, 0])))
party = pd.Series(pd.Categorical.from_codes(merged, list(PARTIES)))
views = survey[["selfLR"]].to_numpy() - 4.0  # from -3 to 3
x = torch.linspace(-3, 3, 61)[:, None]
VIEWS = "Views, from left to right"


def fit_voters(n):
    model = SoftmaxRegression.infer_net(reference="Democrat")
    return model.fit(views[:n], party[:n])


def plot_voters(n):
    bands = fit_voters(n).probability_bands(x.numpy(), along=0)
    seen = pd.crosstab(views[:n, 0], party[:n]).stack()
    seen = seen.rename_axis(["value", "class"]).reset_index(name="voters")
    asked = seen.groupby("value")["voters"].transform("sum")
    seen = seen.assign(probability=seen["voters"] / asked, asked=asked)
    names = pd.DataFrame(
        {"class": list(PARTIES), "value": [2.2, 0, -2.2]}
    ).assign(probability=1.09)
    return (
        p9.ggplot(bands, p9.aes("value", "probability", colour="class"))
        + p9.geom_ribbon(
            p9.aes(ymin="lower", ymax="upper", fill="class"),
            alpha=0.15,
            colour=None,
        )
        + p9.geom_point(p9.aes(size="asked"), seen, alpha=0.7, stroke=0)
        + p9.geom_line(size=0.9)
        + p9.geom_text(p9.aes(label="class"), names, size=14)
        + p9.scale_colour_manual(PARTIES, guide=None)
        + p9.scale_fill_manual(PARTIES, guide=None)
        + p9.scale_size(range=(2.5, 7), limits=(1, 260), guide=None)
        + p9.scale_y_continuous(limits=(0, 1.1), breaks=[0, 0.5, 1])
        + p9.labs(x=VIEWS, y="Probability")
    )


slider(
    {str(n): plot_voters(n) for n in (10, 30, 100, 300, len(party))},
    label="Voters",
    start="100",
    alt="Probabilities of three parties against political views, over the "
    "observed shares. Democrats fall, Republicans rise and independents "
    "peak in the middle. The bands narrow as voters are added.",
    size=(6.4, 3.6),
)

# %% [markdown]
# By the end of this chapter you will be able to make this picture, and say
# what each part of it means. The model, and the experiments that test it,
# follow the [guide to Infer.NET](../reference/bibliography.md#infernet), a
# library for Bayesian inference.
#
# ## From scores to probabilities
#
# Give each class $c$ a score $g_c$, which may be any real number.
# Probabilities must be positive and sum to one, so we exponentiate the
# scores and divide by the total:
#
# $$
# \pi_c = \operatorname{softmax}(g)_c
#   = \frac{e^{g_c}}{\sum_{c'} e^{g_{c'}}}.
# $$
#
# In softmax regression each score is a straight-line function of the
# features $x$, namely $g_c = B_c \cdot x + m_c$. We call the coefficients
# (or slopes) $B_c$ and the intercept $m_c$ together the class's *weights*,
# and keep them in one row of a matrix. Here are weights much like the
# voters'.


# %%
def class_probabilities(X, weights):
    X = torch.hstack([X, torch.ones(len(X), 1)])  # 1 for the intercept
    return (X @ weights.mT).softmax(-1)


x = torch.linspace(-3, 3, 61)[:, None]  # views, from left to right
# Rows: Republican, Independent, Democrat. Columns: slope, intercept.
weights = torch.tensor([[1.4, -1.0], [0.5, -0.3], [0.0, 0.0]])
probabilities = class_probabilities(x, weights)


# %% tags=["hide-input"]
def tidy(values, panel):
    frame = pd.DataFrame(values.numpy(), columns=list(PARTIES))
    frame = frame.assign(x=x.numpy(), panel=panel)
    return frame.melt(["x", "panel"], var_name="class")


panels = {
    "Score": x * weights[:, 0] + weights[:, 1],
    "Probability": probabilities,
}
lines = pd.concat(map(tidy, panels.values(), panels))
lines["panel"] = pd.Categorical(lines["panel"], list(panels))
show(
    p9.ggplot(lines, p9.aes("x", "value", colour="class"))
    + p9.geom_line(size=0.9)
    + p9.facet_wrap("panel", scales="free_y")
    + p9.expand_limits(y=[0, 1])
    + p9.scale_colour_manual(PARTIES, limits=list(PARTIES)[::-1])
    + p9.labs(x=VIEWS, y="", colour=""),
    alt="Left, three straight score lines. Right, their softmax. The "
    "independents' score rises throughout, but their probability rises and "
    "then falls.",
    size=(6.4, 3.2),
)

# %% [markdown]
# Follow the independents. Their score rises all the way, yet their
# probability rises and then falls. **A coefficient's sign is not the
# probability's trend.** Differentiating the softmax in a feature $x$ shows
# why:
#
# $$
# \frac{d \pi_c}{dx} = \pi_c \Big(B_c - \sum_{c'} \pi_{c'} B_{c'}\Big).
# $$
#
# A class gains only while its slope beats the average slope, in which the
# likely classes count most. On the left the independents take voters from
# the Democrats, and on the right they lose them to the Republicans.
#
# ## The model
#
# We have $N$ rows, $K$ features and $C$ classes. Before seeing any data we
# believe only that the weights are not large. That is our *prior*. Row $n$
# makes $T_n$ independent draws from its class probabilities, and we observe
# how many, $y_{nc}$, fell in each class:
#
# $$
# \begin{aligned}
# B_c &\sim \mathcal N(0, I), \quad m_c \sim \mathcal N(0, 1), \\
# g_{nc} &= B_c \cdot x_n + m_c, \\
# \pi_n &= \operatorname{softmax}(g_n), \\
# y_n &\sim \operatorname{Multinomial}(T_n, \pi_n).
# \end{aligned}
# $$
#
# A voter's label is the case $T_n = 1$, and a speech is a row with
# thousands of counts. A row of ten counts says exactly what ten labelled
# rows with the same features would say.
#
# The same story can be drawn as a *factor graph*. Circles are variables,
# shaded when we observe them. Each black square is a factor: one step of
# the story, joined to the variables that it involves. A box means that its
# contents are repeated.

# %% tags=["hide-input"]
graph = daft.PGM(grid_unit=2.0, node_unit=1.15, line_width=1.1)
variables = {
    "B": ("$B_c$", 2, 3),
    "m": ("$m_c$", 4, 3),
    "x": ("$x_n$", 0.75, 2),
    "Bx": (r"$B_c \cdot x_n$", 3, 2),
    "g": ("$g_{nc}$", 5, 2),
    "pi": (r"$\pi_n$", 7.2, 2),
    "y": ("$y_n$", 7.2, 0.5),
    "T": ("$T_n$", 6.1, 0.5),
}
factors = [  # label, position, the label's offset, inputs, output
    (r"$\mathcal{N}(0, I)$", (2, 3.75), (0, 3), [], "B"),
    (r"$\mathcal{N}(0, 1)$", (4, 3.75), (0, 3), [], "m"),
    ("dot", (2, 2), (0, -25), ["B", "x"], "Bx"),
    ("sum", (4, 2), (0, -25), ["m", "Bx"], "g"),
    ("softmax", (6.2, 2), (0, 3), ["g"], "pi"),
    ("multinomial", (7.2, 1.3), (-48, -8), ["pi", "T"], "y"),
]
for name, (label, *place) in variables.items():
    wide = 1.7 if name == "Bx" else 1
    circle = {"aspect": wide, "observed": name in ("x", "y", "T")}
    graph.add_node(name, label, *place, fontsize=14, **circle)
for label, place, offset, inputs, output in factors:
    square = {"fixed": True, "shape": "rectangle", "scale": 1.5}
    graph.add_node(
        label, label, *place, offset=offset, fontsize=13, **square
    )
    for name in inputs:
        graph.add_edge(name, label, directed=False)
    graph.add_edge(label, output)
for label, box in [
    ("classes $c$", [1.25, 1.0, 4.2, 3.35]),
    ("rows $n$", [0.25, 0.05, 7.5, 2.5]),
]:
    graph.add_plate(box, label, fontsize=13, rect_params={"fc": "none"})
with np.errstate(divide="ignore"):  # daft takes each edge's slope
    graph.render()
show(
    graph.figure,
    alt="Factor graph. Gaussian priors generate each class's coefficients "
    "and intercept. A dot product with a row's features and a sum give the "
    "scores, the softmax factor turns them into probabilities, and a "
    "multinomial factor generates the observed counts.",
)

# %% [markdown]
# Inside the box of classes everything is linear and Gaussian, and no class
# touches another. They meet in just one place, the *softmax factor*, which
# gives this half of the book its name.
#
# One thing is still loose. Add the same number to every score, and the top
# and the bottom of the softmax grow in the same proportion, so nothing
# changes. No amount of data could reveal such a shift: only the differences
# between classes are *identifiable*. So we *pin* the last class, $B_C = 0$
# and $m_C = 0$, like the Democrats' row of zeros above, and call the others
# *free*. Now $\log (\pi_c / \pi_C) = g_c$, so a coefficient is the change
# in the log odds *against the pinned class* when its feature goes up by
# one. With two classes this is logistic regression.
#
# ## What does the prior believe?
#
# It is hard to have an opinion about a normal distribution on log odds. It
# is easy to have one about voters. So draw some weights from the prior, and
# look at the electorates that they describe. This is called a *prior
# predictive check*, and it needs no data.


# %%
def draw_weights(K, C, scale=1.0):
    weights = scale * torch.randn(C, K + 1)
    weights[-1] = 0  # the pinned class
    return weights


# %% tags=["hide-input"]
def plot_prior(scale):
    torch.manual_seed(seed)
    draws = pd.concat(
        tidy(class_probabilities(x, draw_weights(1, 3, scale)), f"Draw {i}")
        for i in range(1, 7)
    )
    return (
        p9.ggplot(draws, p9.aes("x", "value", colour="class"))
        + p9.geom_line(size=0.9)
        + p9.facet_wrap("panel")
        + p9.scale_colour_manual(PARTIES, guide=None)
        + p9.scale_y_continuous(limits=(0, 1), breaks=[0, 1])
        + p9.labs(x=VIEWS, y="Probability")
    )


slider(
    {f"{scale:g}": plot_prior(scale) for scale in (0.1, 0.3, 1, 3, 10)},
    label="Prior standard deviation",
    start="1",
    alt="Six sets of three probability curves drawn from the prior. A "
    "narrow prior gives flat curves near a third, a standard deviation of "
    "one gives smooth trends, and a wide prior gives sudden steps.",
    size=(6.4, 3.5),
)

# %% [markdown]
# With a standard deviation (sd) of 0.1 the prior insists that views hardly
# matter. At 1 it allows gentle trends and strong ones, in either direction.
# Now try 10, which sounds more open-minded. It is nearly sure that everyone
# with the same views picks the same party. A wide prior on the weights is a
# strong opinion about the probabilities.
#
# Multiplying a feature by ten has the same effect as making the prior on
# its slopes ten times as wide. So $\mathcal N(0, 1)$ suits features of
# about unit size, and an age in years should be standardised first.
#
# ## Do we get the weights back?
#
# The *posterior* is the prior times the likelihood, scaled to integrate to
# one: what we should believe about the weights once we have seen the
# counts. The softmax leaves it with no formula, so the package's
# `SoftmaxRegression` finds a Gaussian that is close to it, by *variational
# message passing*. The [next chapter](message-passing.ipynb) builds that
# algorithm.
#
# `SoftmaxRegression.infer_net()` is the guide's model, just as we have
# written it. The package's own defaults are different, and suit real data
# better: they pin no class, standardise the features, and learn the prior's
# width. We keep to the simpler model, and first test it where we know the
# answer, on data that we draw from it.


# %%
def simulate(N, K, C, T):
    weights, X = draw_weights(K, C), torch.randn(N, K)
    pi = class_probabilities(X, weights)
    counts = torch.distributions.Multinomial(T, pi).sample()
    return X.numpy(), counts.numpy(), weights.numpy()


torch.manual_seed(seed)
X, y, true_weights = simulate(N, K, C, T)
model = SoftmaxRegression.infer_net().fit(X, y)  # y: counts, or labels
summary = model.summary()  # each free weight's mean, sd and 95% interval

# %% tags=["hide-input"]
recovered = summary.assign(
    truth=np.roll(true_weights[:-1], 1, axis=1).ravel(),  # intercept first
    kind=np.where(
        summary["term"] == "Intercept", "Intercepts", "Coefficients"
    ),
)
show(
    p9.ggplot(recovered, p9.aes("truth", "mean", colour="kind"))
    + p9.geom_abline(colour="#999999", linetype="dashed")
    + p9.geom_pointrange(p9.aes(ymin="lower", ymax="upper"), fatten=2)
    + p9.scale_colour_manual([COLOURS["corrected"], "black"])
    + p9.labs(x="True value", y="Posterior mean", colour=""),
    alt="Inferred against true coefficients and intercepts, with 95% "
    "intervals. The points lie along the diagonal.",
    size=(4.8, 3.7),
)

# %% tags=["remove-input"]
errors = recovered["mean"] - recovered["truth"]
inside = recovered["truth"].between(recovered["lower"], recovered["upper"])
claim(
    (errors.abs() < 4 * recovered["sd"]).all(),
    "Every true weight is within four posterior sds of its estimate.",
)
row, label = np.nonzero(y)
copies = y[row, label].astype(int)
from_labels = SoftmaxRegression.infer_net(classes=range(C)).fit(
    X[row.repeat(copies)], label.repeat(copies)
)
claim(
    np.allclose(from_labels.coef_, model.coef_, atol=1e-4)
    and np.allclose(from_labels.coef_sd_, model.coef_sd_, atol=1e-4),
    "Counts, and the same data as one label a row, give one posterior.",
)
say(
    f"""With {N} rows of {T} counts, {K} features and {C} classes, the root
mean square error (RMSE) of the posterior means is
{np.sqrt((errors**2).mean()):.3f}, where the prior alone would be wrong by
about 1. The short bars are 95% intervals, and {inside.sum()} of the
{len(inside)} contain the truth.

How much data does that take? Each row adds about the same amount to a
weight's *precision*, which is one over its variance, so the error should
fall like $1/\\sqrt N$. We draw {repeats} data sets and fit more and more of
each. Beside the actual error we plot the one that the posterior expects,
which is the root mean square of its sds."""
)


# %% tags=["hide-input"]
def fit_quietly(X, y, **options):
    """Fit without the warnings that a handful of rows can bring."""
    with warnings.catch_warnings(action="ignore", category=FitWarning):
        return SoftmaxRegression.infer_net(**options).fit(X, y)


torch.manual_seed(seed + 1)
rows = []
for _ in range(repeats):
    X_all, y_all, truth = simulate(10_000, K, C, T)
    for n in (1, 3, 10, 30, 100, 300, 1000, 3000, 10_000):
        fit = fit_quietly(X_all[:n], y_all[:n])
        error = np.c_[fit.coef_, fit.intercept_] - truth
        sd = np.c_[fit.coef_sd_, fit.intercept_sd_]
        rows.append((n, np.mean(error[:-1] ** 2), np.mean(sd[:-1] ** 2)))
squares = pd.DataFrame(rows, columns=["N", "actual", "expected"])
curve = np.sqrt(squares.groupby("N").mean()).reset_index()
blue, at = COLOURS["corrected"], curve["actual"]
show(
    p9.ggplot(curve, p9.aes("N"))
    + p9.geom_point(
        p9.aes(y="actual ** 0.5"), squares, colour="#999999", alpha=0.3
    )
    + p9.geom_line(p9.aes(y="actual"), size=0.9)
    + p9.geom_line(
        p9.aes(y="expected"), colour=blue, size=1.1, linetype="dashed"
    )
    + p9.annotate("text", 25, at[4] * 0.8, label="actual", size=14)
    + p9.annotate(
        "text", 1000, at[3] * 1.1, label="expected", colour=blue, size=14
    )
    + p9.scale_x_log10(labels=lambda ticks: [f"{t:g}" for t in ticks])
    + p9.scale_y_log10()
    + p9.labs(x="Rows, N", y="RMSE of the weights"),
    alt="RMSE against the number of rows on logarithmic axes. The actual "
    "and the expected error coincide, and fall along a straight line "
    "except at the smallest sizes.",
    size=(6.4, 3.2),
)

# %% tags=["remove-input"]
slope = np.polyfit(*np.log(curve.loc[4:, ["N", "actual"]].T.to_numpy()), 1)
text = f"""Each faint point is one data set. From 100 rows on, the slope is
${slope[0]:.2f}$ on these logarithmic axes."""
if claim(
    abs(slope[0] + 0.5) < 0.07, "From 100 rows on, errors fall like 1/√N."
):
    text += " One more decimal place costs a hundred times the data."
if claim(
    (curve["actual"] / curve["expected"]).between(0.8, 1.25).all(),
    "At every size, the error is about what the posterior expects.",
):
    text += """ And the two lines agree, right down to a single row: the
posterior knows how wrong it is without being shown the truth."""
say(text)

# %% [markdown]
# ## Predicting with a posterior
#
# To predict a new row we could put the posterior means into the softmax.
# But this *plug-in* prediction treats our best guess as certain. Every set
# of weights in the posterior makes its own prediction, and the rules of
# probability say to average them. The result is the *posterior predictive*
# distribution:
#
# $$
# \begin{aligned}
# P(c \mid x, \text{data})
#   &= \mathbb E[\operatorname{softmax}(g)_c] \\
#   &\ne \operatorname{softmax}(\mathbb E[g])_c.
# \end{aligned}
# $$
#
# The two differ because the softmax is curved. With two classes it is the
# S-shaped curve below, a function of the one free score. Give that score a
# posterior with mean 2, and widen it. The plug-in answer never changes, but
# watch the average.


# %% tags=["hide-input"]
def plot_doubt(sd):
    g = torch.linspace(-18, 22, 801)
    weight = (-(((g - 2) / sd) ** 2) / 2).softmax(0)
    frame = pd.DataFrame(
        {"g": g, "pi": g.sigmoid(), "bell": 0.25 * weight / weight.max()}
    )
    average, plugged = (weight @ g.sigmoid()).item(), 1 / (1 + np.exp(-2))
    left = {"x": -7, "ha": "left", "size": 13}
    return (
        p9.ggplot(frame, p9.aes("g", "pi"))
        + p9.geom_area(p9.aes(y="bell"), fill=blue, alpha=0.3)
        + p9.geom_line(size=0.9)
        + p9.geom_hline(yintercept=plugged, linetype="dashed")
        + p9.geom_hline(yintercept=average, colour=blue, size=0.9)
        + p9.annotate(
            "text", y=0.95, label=f"plug-in {plugged:.2f}", **left
        )
        + p9.annotate(
            "text",
            y=average - 0.08,
            label=f"average {average:.2f}",
            colour=blue,
            **left,
        )
        + p9.annotate("text", 2, 0.31, label="posterior", size=13)
        + p9.coord_cartesian(xlim=(-7, 9))
        + p9.labs(x="Score", y="Probability")
    )


slider(
    {f"{sd:g}": plot_doubt(sd) for sd in (0.3, 1, 2, 3, 5)},
    label="Posterior sd",
    start="3",
    alt="The probability of a class against its score, above a bell-shaped "
    "posterior for the score. As the bell widens, the average probability "
    "falls from the plug-in value of 0.88 towards a half.",
    size=(6.4, 3.0),
)

# %% [markdown]
# A score above 2 has little room to add to the probability, while one below
# it has plenty of room to take away. So uncertainty pulls the average
# towards a half.
#
# The expectation has no formula, but it is easy to draw weights from the
# posterior and average. The middle 95% of the same draws gives a band. Here
# it is for the first thirty voters, whose answers are in `views` and
# `party`. The option `reference` names the class to pin.

# %%
few = SoftmaxRegression.infer_net(reference="Democrat")
few = few.fit(views[:30], party[:30])
coef, intercept = few.sample(4000, random_state=seed)
draws = torch.tensor(np.dstack([coef, intercept]))  # draw, class, weight

curves = class_probabilities(x, draws)  # draw, row, class
predictive = curves.mean(0)
band = curves.quantile(torch.tensor([0.025, 0.975]), dim=0)

# %% tags=["hide-input"]
c = list(few.classes_).index("Democrat")
some = pd.DataFrame(curves[:40, :, c].T.numpy()).assign(x=x.numpy())
ends = dict(zip(["lower", "upper"], band[..., c], strict=True))
average = pd.DataFrame({"x": x[:, 0], "value": predictive[:, c], **ends})
show(
    p9.ggplot(average, p9.aes("x", "value"))
    + p9.geom_ribbon(
        p9.aes(ymin="lower", ymax="upper"), fill=blue, alpha=0.15
    )
    + p9.geom_line(
        p9.aes(group="variable"), some.melt("x"), colour="#999999", size=0.2
    )
    + p9.geom_line(colour=blue, size=1.5)
    + p9.labs(x=VIEWS, y="P(Democrat)"),
    alt="Forty posterior draws of the probability of being a Democrat, "
    "with their average and a band that holds nearly all of them.",
    size=(6.4, 2.8),
)

# %% tags=["remove-input"]
claim(
    np.allclose(few.predict_proba(x.numpy()), predictive, atol=0.02)
    and np.allclose(few.predict_interval(x.numpy()), band, atol=0.05),
    "predict_proba and predict_interval give this average and this band.",
)
say(
    """The grey curves are forty of the draws. The package's `predict_proba`
and `predict_interval` return this average and this band, which are what you
saw at the top of the page.

Is averaging worth the trouble? We simulate 200 small studies, each of ten
labelled rows with six features and four classes, and predict new rows. A
prediction's *confidence* is the probability of its top class, and on
average it should equal the *accuracy*, the share of rows in which that
class is right. The *log loss* is minus the log of the probability given to
the true class, so lower is better."""
)

# %% tags=["hide-input"]
torch.manual_seed(seed)
rows = []
for _ in range(200):
    X_all, y_all, _ = simulate(60, 6, 4, 1)
    fit = fit_quietly(X_all[:10], y_all[:10], n_draws=256)
    means = torch.tensor(np.c_[fit.coef_, fit.intercept_])
    X_new, labels = X_all[10:], y_all[10:].argmax(1)
    for name, p in {
        "Plug-in": class_probabilities(torch.tensor(X_new), means).numpy(),
        "Posterior predictive": fit.predict_proba(X_new),
    }.items():
        loss = -np.log(p[np.arange(len(p)), labels]).mean()
        right = (p.argmax(1) == labels).mean()
        rows.append((name, p.max(1).mean(), right, loss))
columns = ["Prediction", "Confidence", "Accuracy", "Log loss"]
scored = pd.DataFrame(rows, columns=columns).groupby("Prediction").mean()
table(scored, digits=2)

# %% tags=["remove-input"]
excess = scored["Confidence"] - scored["Accuracy"]
if claim(
    excess["Plug-in"] > 0.05
    and abs(excess["Posterior predictive"]) < 0.03
    and scored["Log loss"].idxmin() == "Posterior predictive"
    and np.ptp(scored["Accuracy"]) < 0.02,
    "With ten rows the plug-in is overconfident, and the average is not.",
):
    say(
        """The two pick the right class equally often, but the plug-in is
overconfident, and pays for it in log loss. With plenty of data the draws
agree, and the difference fades. From here on, a prediction always means
this average."""
    )

# %% [markdown]
# ## Back to the voters
#
# The `survey` also asked for age and income. Do they tell us anything about
# a voter's party, once we know their views? We standardise all three, so
# that the prior suits them and each coefficient is the effect of one sd.

# %%
features = survey[["age", "income", "selfLR"]]
features = features.rename(columns={"selfLR": "views"})
features = (features - features.mean()) / features.std()
voters = SoftmaxRegression.infer_net(reference="Democrat")
summary = voters.fit(features, party.to_numpy()).summary()

# %% tags=["hide-input"]
slopes = summary.query("term != 'Intercept'")
show(
    p9.ggplot(slopes, p9.aes("term", "mean", colour="class"))
    + p9.geom_hline(yintercept=0, colour="#777777", linetype="dashed")
    + p9.geom_pointrange(p9.aes(ymin="lower", ymax="upper"), size=0.7)
    + p9.facet_wrap("class")
    + p9.coord_flip()
    + p9.scale_colour_manual(PARTIES, guide=None)
    + p9.labs(x="", y="Log odds against Democrat, for one sd"),
    alt="Coefficients of age, income and views for independents and "
    "Republicans, with 95% intervals on one scale. Views have much the "
    "largest, income is positive and age slightly negative.",
    size=(6.4, 2.2),
)

# %% tags=["remove-input"]
republican = slopes[slopes["class"] == "Republican"].set_index("term")
odds = np.exp(republican[["mean", "lower", "upper"]])
claim(
    republican["mean"].abs().idxmax() == "views"
    and republican["lower"]["income"] > 0
    and republican["lower"]["age"] < 0 < republican["upper"]["age"],
    "Views matter most, income clearly matters, and age may not.",
)
say(
    f"""Views matter most. One sd to the right multiplies the odds of
Republican against Democrat by about {odds["mean"]["views"]:.0f}. But
income still counts among people of the same views: one sd more multiplies
those odds by between {odds["lower"]["income"]:.1f} and
{odds["upper"]["income"]:.1f}. For age we cannot even tell the
sign. These are associations in one survey, and not causes."""
)

# %% [markdown]
# ## Summary

# %% tags=["remove-input", "headline"]
plugged, averaged = scored["Confidence"]
say(
    f"""To predict, average the softmax over a posterior on the weights.
Trained on ten simulated rows, such predictions are {averaged:.0%} confident
and {scored["Accuracy"].iloc[1]:.0%} accurate. A single best guess at the
weights is {plugged:.0%} confident, and {scored["Accuracy"].iloc[0]:.0%}
accurate."""
)

# %% [markdown]
# - Softmax regression gives each class a linear score, and draws counts
#   from the softmax of the scores. A label is a row with one count.
# - Only differences between scores matter, so we pin one class. A
#   coefficient is a change in the log odds against that class.
# - To judge a prior, draw from it and look at the probabilities.
#
# We have fitted a model, and taken two things on trust: that `fit` finds
# the posterior, and that the model suits the data. The coming chapters test
# both, starting with [what `fit` does](message-passing.ipynb).
#
# ## Exercises
#
# ### Exercise 1
#
# Which teaches us most: 500 rows of two counts each, 100 rows of ten, or
# two rows of 500? Guess, and then compare the posterior sds over a few data
# sets with six features and four classes. Use `fit_quietly(X, y)`, which
# skips the warnings that `fit` can give on so few rows.

# %% tags=["solution"]
torch.manual_seed(seed)
spread = {}
for n, total in [(500, 2), (100, 10), (2, 500)]:
    data = (simulate(n, 6, 4, total)[:2] for _ in range(10))
    fits = (fit_quietly(*each) for each in data)
    spread[n] = np.mean([fit.coef_sd_[:-1] for fit in fits])
claim(
    spread[100] < 1.3 * spread[500] and spread[2] > 3 * spread[500],
    "Counts can stand in for rows, until the rows are too few.",
)
say(
    f"""The average sds are {spread[500]:.2f}, {spread[100]:.2f} and
{spread[2]:.2f}. It is mainly the number of counts that matters, but counts
tell us only about the scores of their own rows. Two rows fix two
combinations of each class's seven weights, and leave the rest to the
prior."""
)

# %% [markdown]
# ### Exercise 2
#
# Let $x = 0, 1, \dots, 29$, with the first ten rows in one
# class, the next ten in a second and the last ten in a third. What would
# maximum likelihood do with classes so perfectly separated? Standardise
# $x$, and see what the posterior does as you raise the prior's sds,
# `prior_scale` and `intercept_scale`.

# %% tags=["solution"]
position = np.arange(30)
standardised = (position[:, None] - position.mean()) / position.std()
steepness = {}
for scale in (1, 3, 10):
    prior = {"prior_scale": scale, "intercept_scale": scale}
    fit = fit_quietly(standardised, position // 10, **prior)
    steepness[scale] = fit.coef_[0, 0]
claim(
    -np.inf < steepness[10] < steepness[3] < steepness[1] < 0,
    "With separated classes the slope steepens as the prior widens.",
)
say(
    f"""Once every row is on the right side, doubling all the weights
raises the likelihood, so it has no maximum. The posterior stays finite:
the first class's slope is ${steepness[1]:.0f}$, ${steepness[3]:.0f}$ and
${steepness[10]:.0f}$ for prior sds of 1, 3 and 10. The data say only that
the slope is steep, and the prior says how steep. With the wider priors
`fit` warns that a Gaussian is a poor fit, as we shall
[see for ourselves](error-bars.ipynb#when-the-posterior-is-skewed)."""
)

# %% [markdown]
# ### Exercise 3
#
# Build an error bar for something that is not a weight.
# At which views is a voter most likely to be an independent? Find a 95%
# interval from 100 voters, and then from all of them.

# %% tags=["solution"]
peaks = {}
for n in (100, len(party)):
    fit = SoftmaxRegression.infer_net(reference="Democrat")
    fit.fit(views[:n], party[:n])
    sampled = torch.tensor(np.dstack(fit.sample(4000, random_state=seed)))
    c = list(fit.classes_).index("Independent")
    best = class_probabilities(x, sampled)[:, :, c].argmax(1)
    peaks[n] = np.quantile(x[best, 0], [0.025, 0.975])
(low, high), (all_low, all_high) = peaks.values()
say(
    f"""Ask the question of every draw, and keep the middle 95% of the
answers. With 100 voters the peak is between ${low:.1f}$ and ${high:.1f}$,
and with all of them between ${all_low:.1f}$ and ${all_high:.1f}$. The same
recipe gives an interval for anything that you can compute from the
weights."""
)

# %% [markdown]
# ## Further reading
#
# [Infer.NET's guide](../reference/bibliography.md#infernet) writes this
# model as a short C# program, factor by factor.
# [Gabry and colleagues](../reference/bibliography.md#gabry2019) show how
# pictures of simulated data guide each stage of building a model.
