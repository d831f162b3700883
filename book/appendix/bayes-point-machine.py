# %% [markdown]
# # The Bayes point machine
#
# The softmax is not the only way to turn scores into a class. We could
# simply let the highest score win. Would that predict better, or cope
# better with [many classes](../softmax/many-classes.ipynb)?
#
# Here is such a model with three classes, one to a colour, fitted to the
# seven labels shown as squares. The curves come from the algorithm that we
# shall build, and the dots from the exact posterior.

# %% tags=["parameters"]
seed = 0

# %% tags=["imports"]
import warnings

import numpy as np
import pandas as pd
import plotnine as p9
import torch
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.preprocessing import StandardScaler

from niceneuron.bpm import BayesPointMachine
from niceneuron.datasets import (
    load_anes96,
    load_mfeat,
    load_results,
    load_spoken_digits,
)
from niceneuron.notebook import claim, say, show, table
from niceneuron.plot import COLOURS, PALETTE, scale_colour_book
from niceneuron.softmax import (
    ApproximationWarning,
    SoftmaxRegression,
    log_scorer,
)

torch.set_default_dtype(torch.float64)

# %% tags=["hide-input"]
x, x_new = torch.linspace(-2, 2, 7), torch.linspace(-3, 3, 25)
X, X_new = (torch.stack([t, torch.ones_like(t)], 1) for t in (x, x_new))
y = [0, 0, 1, 0, 1, 2, 2]
machine = BayesPointMachine(tol=1e-9).fit(X[:, :1].numpy(), y)
predicted = machine.predict_proba(X_new[:, :1].numpy())


def winners(weights, x):
    scores = weights @ x
    return (scores + torch.randn_like(scores)).argmax(1)


# The exact posterior: the draws from the prior that get every label right.
torch.manual_seed(seed)
kept = []
for _ in range(40):
    weights = torch.randn(100_000, 3, 2)
    for row, label in zip(X, y, strict=True):
        weights = weights[winners(weights, row) == label]
    kept.append(weights)
exact = torch.cat(kept)
repeated = exact.repeat(10, 1, 1)  # to average away the scores' noise
sampled = np.array(
    [np.eye(3)[winners(repeated, row).numpy()].mean(0) for row in X_new]
)


def by_class(p):
    frame = pd.DataFrame(p, columns=["0", "1", "2"])
    return frame.assign(x=x_new.numpy()).melt("x", var_name="Class")


observed = pd.DataFrame({"x": x.numpy(), "Class": map(str, y)})
show(
    p9.ggplot(by_class(predicted), p9.aes("x", "value", colour="Class"))
    + p9.geom_line(size=0.8)
    + p9.geom_point(data=by_class(sampled), size=1.2)
    + p9.geom_point(p9.aes(y=-0.06), observed, shape="s", size=3)
    + scale_colour_book(guide=None)
    + p9.labs(x="Feature", y="Probability"),
    alt="Three class probabilities against the feature. The lines from EP "
    "follow the dots from exact sampling, with small gaps at the ends.",
    size=(6.4, 2.6),
)

# %% [markdown]
# Give each class weights $w_c$, and each row features $\tilde x_n$ that end
# in a 1 for the intercept. Add noise to the scores, so that upsets are
# possible:
#
# $$
# w_c \sim \mathcal N(0, I), \quad
# u_{nc} \sim \mathcal N(w_c \cdot \tilde x_n, 1), \quad
# y_n = \arg\max_c u_{nc}.
# $$
#
# This is the multiclass *Bayes point machine*; the "Bayes point" is the
# posterior mean of the weights. A label says that one noisy score beat each
# of the others. So in place of one softmax factor, a row has $C - 1$
# "greater than" factors, each equal to one if the winner is higher and zero
# if not.
#
# [Infer.NET's guide](../reference/bibliography.md#infernet) offers
# variational message passing (VMP) for this model too. VMP averages the
# log of each factor, which here is $-\infty$ wherever the loser is ahead,
# so it needs Gaussians with that part cut off. The guide recommends another
# algorithm, which is worth knowing.
#
# ## Expectation propagation
#
# *Expectation propagation* (EP) also replaces each awkward factor by
# Gaussian messages. It visits one factor at a time, until nothing changes:
#
# 1. Take the factor's messages out of the approximate posterior. What
#    remains, the *cavity*, is what everything else believes.
# 2. Multiply the cavity by the true factor, and find each variable's mean
#    and variance under that product.
# 3. Choose new messages so that the cavity times the messages has those
#    means and variances.

# %% tags=["hide-input"]
margin = torch.linspace(-4, 5, 901)
cavity = torch.distributions.Normal(0.3, 1.4).log_prob(margin).exp()
product = cavity * (margin > 0)
product /= torch.trapezoid(product, margin)
centre = torch.trapezoid(margin * product, margin)
width = torch.trapezoid((margin - centre) ** 2 * product, margin).sqrt()
matched = torch.distributions.Normal(centre, width).log_prob(margin).exp()
stages = {"cavity": cavity, "times the factor": product, "matched": matched}
curves = pd.DataFrame({"margin": margin, **stages}).melt("margin")
names = pd.DataFrame(
    {"margin": [-2, -1.4, 3], "value": [0.18, 0.42, 0.35]}
).assign(variable=list(stages))
show(
    p9.ggplot(curves, p9.aes("margin", "value", colour="variable"))
    + p9.geom_line(size=0.9)
    + p9.geom_text(p9.aes(label="variable"), names, size=12)
    + scale_colour_book(limits=list(stages), guide=None)
    + p9.labs(x="Winner's score minus loser's", y="Density", colour=""),
    alt="A wide Gaussian cavity, the same with its negative half cut off, "
    "and a narrower Gaussian with the mean and variance of what is left.",
    size=(6.4, 2.2),
)

# %% [markdown]
# Here the factor cuts off everything below zero, and the matched Gaussian
# has moved right and narrowed. To find by how much, let the winner's score
# $u_1$ and the loser's $u_2$ have cavities $\mathcal N(\mu_1, v_1)$ and
# $\mathcal N(\mu_2, v_2)$. Their difference has variance $V = v_1 + v_2$.
# The product's total mass $Z$ is the chance that it is positive:
#
# $$
# \begin{aligned}
# Z &= \iint_{u_1 > u_2} \mathcal N(u_1 \mid \mu_1, v_1)\,
#   \mathcal N(u_2 \mid \mu_2, v_2) \\
#   &= \Phi(t), \qquad t = (\mu_1 - \mu_2) / \sqrt V,
# \end{aligned}
# $$
#
# where $\Phi$ is the standard normal distribution function. Differentiating
# in $\mu_1$ multiplies the integrand by $(u_1 - \mu_1) / v_1$, and dividing
# by $Z$ makes the integral an average under the product. So the slope of
# $\log Z$ is $\alpha = (\mathbb E[u_1] - \mu_1) / v_1$. In the same way its
# second derivative, which we call $-\beta$, is
# $\operatorname{Var}[u_1] / v_1^2 - 1 / v_1$. Rearranged, these are step 2:
#
# $$
# \mathbb E[u_1] = \mu_1 + v_1 \alpha, \qquad
# \operatorname{Var}[u_1] = v_1 (1 - v_1 \beta).
# $$
#
# The slope of $\log \Phi$ is $r = \Phi'(t) / \Phi(t)$, and the slope of
# that is $-r (r + t)$. So $\alpha = r / \sqrt V$ and
# $\beta = r (r + t) / V$. When the winner was expected to win, $r$ is
# nearly zero: EP learns from surprises.
#
# Step 3 divides the matched Gaussian by the cavity. Precisions subtract,
# and so do precisions times means, which leaves the message's $\tau$ and
# $\nu$:
#
# $$
# \tau = \frac{\beta}{1 - v_1 \beta}, \qquad
# \nu = \frac{\alpha + \mu_1 \beta}{1 - v_1 \beta}.
# $$
#
# The loser's is the same with $\mu_2$, $v_2$ and $-\alpha$.

# %%
normal = torch.distributions.Normal(0.0, 1.0)


def greater_than(mu, v):
    """The messages (tau, nu) to a winner and a loser, from cavities."""
    V = v.sum()
    t = (mu[0] - mu[1]) / V.sqrt()
    r = (normal.log_prob(t) - torch.special.log_ndtr(t)).exp()
    alpha = torch.stack([r, -r]) / V.sqrt()
    beta = r * (r + t) / V
    tau = beta / (1 - v * beta)
    nu = (alpha + mu * beta) / (1 - v * beta)
    return torch.stack([tau, nu], dim=1)


# %% [markdown]
# The rest is Gaussian, and exact. The winner adds up the messages from its
# $C - 1$ comparisons. Passing back through the noise adds one to a
# message's variance, which divides $\tau$ and $\nu$ by $1 + \tau$. Then
# each class's weights come from Bayesian linear regression, as
# [in VMP](../softmax/message-passing.ipynb). That is `combine`, and to get
# a row's cavity we call it with that row's messages set to zero. We run it
# all on the seven rows of the first figure.


# %%
def combine(X, messages):
    tau, nu = messages.unbind(2)
    precision = torch.einsum("nc,ni,nj->cij", tau, X, X)
    S = torch.linalg.inv(torch.eye(X.shape[1]) + precision)
    return torch.einsum("cij,nc,nj->ci", S, nu, X), S


def expectation_propagation(X, y, C, sweeps=40):
    messages = torch.zeros(len(X), C, 2)  # from each row to its scores
    to_winner = torch.zeros(len(X), C, 2)  # from each comparison
    for _ in range(sweeps):
        for n, (x, winner) in enumerate(zip(X, y, strict=True)):
            messages[n] = 0
            mean, S = combine(X, messages)
            mu, v = mean @ x, x @ S @ x + 1  # the noisy scores
            to_noisy = torch.zeros(C, 2)
            for c in set(range(C)) - {winner}:
                # The winner's cavity includes its other comparisons.
                to_winner[n, c] = 0
                tau, nu = to_winner[n].sum(0)
                tau, nu = tau + 1 / v[winner], nu + mu[winner] / v[winner]
                to_winner[n, c], to_noisy[c] = greater_than(
                    torch.stack([nu / tau, mu[c]]),
                    torch.stack([1 / tau, v[c]]),
                )
            to_noisy[winner] = to_winner[n].sum(0)
            messages[n] = to_noisy / (1 + to_noisy[:, :1])
    return combine(X, messages)


mean, S = expectation_propagation(X, y, C=3)

# %% tags=["remove-input"]
claim(
    np.allclose(mean, np.c_[machine.coef_, machine.intercept_], atol=1e-6),
    "These lines and the package's machine find the same weights.",
)
worst = abs(predicted - sampled).max()
sd_ratio = S.diagonal(dim1=1, dim2=2).sqrt() / exact.std(0)
claim(
    worst < 0.06 and sd_ratio.max() < 1,
    "EP predicts nearly exactly, but is too sure of single weights.",
)
say(
    f"""The package's `BayesPointMachine` finds the same weights, and drew
the first figure. No probability there is out by more than {worst:.2f}. But
EP keeps a separate Gaussian for each class, and a weight's sd is only about
{sd_ratio.mean():.2f} of the true one, so the package reports no error bars
for this model."""
)

# %% [markdown]
# ## Which should you use?
#
# The machine takes one label a row, so we compare the two on labels. Each
# chooses its prior's scale by cross-validation on 500 rows, and is tested
# on all the others. The softmax is the guide's model,
# `SoftmaxRegression.infer_net()`, which like the machine takes its prior as
# given. The package's defaults would learn it.

# %% tags=["hide-input"]
# The search tries wide priors on purpose. See the text below.
warnings.simplefilter("ignore", ApproximationWarning)
survey, spoken = load_anes96(), load_spoken_digits()
views, digits = load_mfeat()
problems = {
    "Voters": (survey[["selfLR", "age", "income", "educ"]], survey["PID"]),
    "Written digits": (views["kar"].iloc[:, :20], digits),
    "Spoken digits": (spoken.filter(regex="_[0-4]$"), spoken["digit"]),
}
methods = {
    "softmax": SoftmaxRegression.infer_net(),
    "machine": BayesPointMachine(),
}
scales = {"prior_scale": [0.1, 0.3, 1, 3]}

results = []
for name, (inputs, labels) in problems.items():
    train, test, y_train, y_test = train_test_split(
        inputs, np.asarray(labels), train_size=500, random_state=seed
    )
    scaler = StandardScaler().fit(train)
    result, losses = {"Data": name}, {}
    for method, estimator in methods.items():
        search = GridSearchCV(estimator, scales, scoring=log_scorer, cv=3)
        search.fit(scaler.transform(train), y_train)
        p = search.predict_proba(scaler.transform(test))
        losses[method] = -np.log(p[np.arange(len(p)), y_test])
        result[f"Accuracy, {method}"] = np.mean(p.argmax(1) == y_test)
    result |= {f"Log loss, {m}": each.mean() for m, each in losses.items()}
    difference = pd.Series(losses["softmax"] - losses["machine"])
    results.append(result | {"error": difference.sem()})
results = pd.DataFrame(results).set_index("Data")
table(results.drop(columns="error"))

# %% tags=["remove-input"]
edge = results["Log loss, softmax"] - results["Log loss, machine"]
level = results["Accuracy, softmax"] - results["Accuracy, machine"]
if claim(
    level.abs().max() < 0.02
    and abs(edge["Voters"]) < 2 * results["error"]["Voters"]
    and edge.drop("Voters").between(0, 0.06).all(),
    "Accuracy is level; on digits the machine has the lower log loss.",
):
    say(
        """Both draw straight boundaries, and there is little to choose. On
the digits the machine has slightly the lower log loss. Digits are nearly
separable, which is where [the softmax's Gaussian
posterior](../softmax/error-bars.ipynb) is least accurate; with a wide
prior, `fit` warns of it."""
    )

# %% [markdown]
# What about cost? A row has $C - 1$ comparisons, so a sweep of EP is linear
# in $C$, like one of VMP. To predict, let a new row's noisy scores have
# densities $p_c$ and distribution functions $F_c$. Class $c$ wins with
# score $u$ when all the others fall below $u$, so
#
# $$
# P(y = c) = \int p_c(u) \prod_{c' \ne c} F_{c'}(u) \, du
#   = \int \frac{p_c(u)}{F_c(u)} \prod_{c'} F_{c'}(u) \, du.
# $$
#
# Class by class, the first form takes $C$ integrals of $C - 1$ terms, which
# is the quadratic cost that the guide warns of. In the second, all classes
# share one product, and the cost is linear. Here are stored timings for
# 2000 training rows and 500 predictions.

# %% tags=["hide-input"]
costs = load_results("bench_classes")
panels = {"training (s)": "Training", "prediction (s)": "Prediction"}
times = costs.melt(["classes", "method"], list(panels)).dropna()
times["variable"] = pd.Categorical(
    times["variable"].map(panels), panels.values()
)
hues = [COLOURS["corrected"], PALETTE[4], PALETTE[7]]
show(
    p9.ggplot(times, p9.aes("classes", "value", colour="method"))
    + p9.geom_line(size=0.8)
    + p9.geom_point()
    + p9.facet_wrap("variable")
    + p9.scale_x_log10(breaks=[4, 16, 64, 256])
    + p9.scale_y_log10(labels=lambda ticks: [f"{t:g}" for t in ticks])
    + p9.scale_colour_manual(hues, limits=list(costs["method"].unique()))
    + p9.guides(colour=p9.guide_legend(ncol=2))
    + p9.labs(x="Classes, C", y="Seconds", colour=""),
    alt="Training and prediction time against the number of classes, on "
    "logarithmic axes. The lines are roughly parallel, except that "
    "predicting class by class climbs twice as steeply.",
    size=(6.4, 3.4),
)

# %% tags=["remove-input"]
slopes = (
    times.query("classes >= 16")
    .groupby(["method", "variable"], observed=True)[["classes", "value"]]
    .apply(lambda t: np.polyfit(*np.log(t.to_numpy(float).T), 1)[0])
    .sort_values()
)
if claim(
    "class by class" in slopes.index[-1][0]
    and slopes.iloc[-2] < 1.5 < slopes.iloc[-1],
    "Only predicting class by class has a cost that is nearer quadratic.",
):
    say(
        """Both axes are logarithmic, so a quadratic cost climbs twice as
steeply as a linear one. Only the grey line does that. With the product
shared, many classes are no obstacle to either model."""
    )

# %% [markdown]
# ## Summary
#
# The Bayes point machine lets the highest noisy score win, and EP fits it
# by matching means and variances, one comparison at a time. For labels,
# either model will serve. Choose the softmax when you have counts, when
# you want error bars, or when it is to be one factor in a larger model.
#
# ## Exercises
#
# ### Exercise 1
#
# Replace the Gaussian noise by *Gumbel* noise, whose distribution function
# is $\exp(-e^{-u})$. Show that the integral for $P(y = c)$ is then the
# softmax.

# %% tags=["solution"]
say(
    r"""With scores $g$, we have $F_c(u) = \exp(-e^{g_c - u})$, and its
derivative is $p_c(u) = e^{g_c - u} F_c(u)$. Write $A = \sum_c e^{g_c}$.
The product of all the $F_c$ is $\exp(-A e^{-u})$, so

$$
P(y = c) = e^{g_c} \int e^{-u} \exp(-A e^{-u}) \, du = \frac{e^{g_c}}{A},
$$

because the integrand is the derivative of $\exp(-A e^{-u}) / A$, which
climbs from $0$ to $1 / A$."""
)
torch.manual_seed(seed)
g = torch.tensor([1.0, 0.0, -1.0, 2.0])
noisy = torch.distributions.Gumbel(g, 1.0).sample((200_000,))
shares = noisy.argmax(1).bincount() / len(noisy)
claim(
    torch.allclose(shares, g.softmax(0), atol=0.005),
    "With Gumbel noise, the highest score follows the softmax.",
)

# %% [markdown]
# ### Exercise 2
#
# Build the machine's predictions from `mean` and `S`, with one grid of $u$
# for all the classes. Compare them with the first figure's curves,
# `predicted`, at the rows `X_new`.

# %% tags=["solution"]
sd = (torch.einsum("ni,cij,nj->nc", X_new, S, X_new) + 1).sqrt()

u = torch.linspace(-20, 20, 401)[:, None, None]
z = (u - X_new @ mean.T) / sd
log_p, log_F = normal.log_prob(z) - sd.log(), torch.special.log_ndtr(z)
integrand = (log_p - log_F + log_F.sum(2, keepdim=True)).exp()
ours = torch.trapezoid(integrand, u.flatten(), dim=0)
if claim(
    np.allclose(ours, predicted, atol=1e-5),
    "One shared grid gives the package's probabilities.",
):
    say("They agree. In logarithms, the product is one sum over classes.")

# %% [markdown]
# ### Exercise 3
#
# One sweep of EP, in which no row is revisited, is called *assumed density
# filtering*. Run it through the rows forwards, and then backwards. What do
# later sweeps add?

# %% tags=["solution"]
order_matters = {}
for sweeps in (1, 40):
    forwards, _ = expectation_propagation(X, y, 3, sweeps)
    backwards, _ = expectation_propagation(X.flip(0), y[::-1], 3, sweeps)
    order_matters[sweeps] = (forwards - backwards).abs().max()
say(
    f"""After one sweep the two orders disagree about a weight by as much
as {order_matters[1]:.2f}. The early rows chose their messages when the
cavity was little more than the prior. Later sweeps let each row think
again in the light of all the others, and the order is forgotten."""
)
claim(
    order_matters[1] > 0.01 and order_matters[40] < 1e-6,
    "One sweep depends on the order of the rows; converged EP does not.",
)
