# %% [markdown]
# # Variational message passing
#
# In [the last chapter](regression.ipynb) we called `fit` and received a
# posterior, although it has no formula and nothing was sampled. How was it
# found?
#
# Take a problem small enough to draw. There are three classes, seen 40
# times, 20 times and once, and no features. The last class is pinned, which
# leaves two weights: the intercepts of the other two. The grey hill is
# their exact posterior. The orange ellipse holds 95% of a Gaussian, $q$,
# which starts as the prior. Each *sweep* improves one intercept and then
# the other. Move the slider and watch it search.

# %% tags=["parameters"]
damping = 0.5  # how far each simultaneous sweep moves towards its messages
sweeps = 400  # the most that any run may take
seed = 0

# %% tags=["imports"]
import daft
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import plotnine as p9
import torch
from torch.nn.functional import pad

from niceneuron.datasets import load_results
from niceneuron.notebook import claim, say, show, slider, table
from niceneuron.plot import COLOURS, PALETTE
from niceneuron.softmax import SoftmaxRegression
from niceneuron.softmax.bounds import tilted

torch.set_default_dtype(torch.float64)

# %% tags=["hide-input"]
seen = torch.tensor([40.0, 20.0, 1.0])
ORANGE, PINK = COLOURS["mean field"], COLOURS["Laplace"]


def log_posterior(m):
    return pad(m, (0, 1)).log_softmax(-1) @ seen - (m**2).sum(-1) / 2


grid = torch.cartesian_prod(*[torch.linspace(-0.5, 4, 451)] * 2)
height = log_posterior(grid)
peak = grid[height.argmax()]
laplace = -torch.autograd.functional.hessian(log_posterior, peak).inverse()
ordered = height.sort(descending=True).values
held = torch.tensor([0.95, 0.8, 0.5, 0.2, 0])
levels = ordered[torch.searchsorted(ordered.softmax(0).cumsum(0), held)]

# The algorithm that this chapter derives, for two intercepts.
mean, variance = torch.zeros(3, 1), torch.tensor([[1.0], [1.0], [0.0]])
route = [(mean[:2, 0].clone(), variance[:2, 0].clone())]
for c in [0, 1] * 20:
    a = tilted(mean, variance).gradient[c]
    tau = seen.sum() * a * (1 - a)
    mean[c] = (tau * mean[c] + seen[c] - seen.sum() * a) / (1 + tau)
    variance[c] = 1 / (1 + tau)
    route.append((mean[:2, 0].clone(), variance[:2, 0].clone()))


def ellipse(centre, covariance):
    angle = torch.linspace(0, 2 * torch.pi, 101)
    circle = 2.448 * torch.stack([angle.cos(), angle.sin()])  # holds 95%
    return centre[:, None] + torch.linalg.cholesky(covariance) @ circle


def plot_search(done):
    figure, axes = plt.subplots(figsize=(4.8, 3.9), layout="constrained")
    maps = (each.reshape(451, 451) for each in (*grid.T, height))
    axes.contourf(*maps, levels, colors=["0.9", "0.8", "0.7", "0.6"])
    axes.plot(*ellipse(peak, laplace), color=PINK, ls="--", lw=2)
    centres = torch.stack([m for m, _ in route[: 2 * done + 1]])
    axes.plot(*centres.T, color=ORANGE, lw=1.2)
    outline = ellipse(centres[-1], route[2 * done][1].diag())
    axes.plot(*outline, color=ORANGE, lw=2.5)
    axes.plot(*centres[-1], "o", color=ORANGE)
    axes.text(1.9, 2.6, "Laplace", color=PINK)
    axes.text(*centres[-1] + torch.tensor([0.1, -0.2]), "q", color="black")
    axes.set(xlim=(-0.4, 3.5), ylim=(-0.4, 2.9), aspect="equal")
    axes.set(xlabel="First intercept", ylabel="Second intercept")
    axes.spines[["top", "right"]].set_visible(False)
    return figure


with plt.rc_context({"font.size": 12}):
    slider(
        {str(done): plot_search(done) for done in (0, 1, 2, 3, 5, 8, 20)},
        label="Sweeps",
        start="3",
        alt="The exact posterior of two intercepts is a slanting ridge, "
        "which Laplace's ellipse follows. The small round ellipse of q "
        "climbs a staircase along the ridge, and stops at its centre.",
    )

# %% [markdown]
# With two weights we can get the exact answer by evaluating prior times
# likelihood on a grid. With twenty, a grid of only ten points each way has
# $10^{20}$ points, so we settle for a Gaussian. The oldest choice is
# *Laplace's approximation*, the dashed ellipse: find the peak, and match
# the curvature there. It does well here, but it looks at one point only.
# *Variational inference* fits the Gaussian over the whole region that it
# covers. *Variational message passing* (VMP) does so one factor at a time,
# which makes the softmax a part that we can use in any model.
#
# In this chapter we build that part. Keep two things from the picture in
# mind. The steps of $q$ become tiny long before it arrives, which we shall
# cure. And it ends up smaller than the hill. The
# [next chapter](error-bars.ipynb) repairs that, and then compares it with
# Laplace.
#
# ## Inference as optimisation
#
# Write $w$ for all the free weights. We want the $q(w)$ that is nearest to
# the posterior, as measured by the Kullback–Leibler divergence, which is
# zero when two distributions are the same and otherwise positive. Put
# Bayes' rule, $p(w \mid y) = p(y \mid w)\, p(w) / p(y)$, into its
# definition, with every expectation taken under $q$:
#
# $$
# \begin{aligned}
# \operatorname{KL}
#   &= \mathbb E[\log q(w) - \log p(w \mid y)] \\
#   &= \log p(y) - \mathcal L, \\
# \mathcal L &= \mathbb E[\log p(y \mid w)]
#   - \mathbb E\Big[\log \frac{q(w)}{p(w)}\Big].
# \end{aligned}
# $$
#
# We cannot compute $p(y)$, which is called the *evidence*, but it does not
# depend on $q$. So raising $\mathcal L$ lowers the divergence by the same
# amount. And since the divergence is never negative,
# $\mathcal L \le \log p(y)$, whence its name: the *evidence lower bound*,
# or ELBO. Its first term asks $q$ to explain the counts, and its second to
# stay near the prior.
#
# Like Infer.NET, we give each $B_c$ and each $m_c$ its own Gaussian, all
# independent. That is a *mean-field* approximation, and it is why the
# orange ellipse cannot slant. Let $\bar w_c$ be the mean of class $c$'s
# weights, and $\Lambda_c$ their precision (inverse covariance), which has
# zeros between $B_c$ and $m_c$. Let $\tilde x_n$ be a row's features with a
# 1 appended for the intercept. Each score is then an independent Gaussian,
# with mean and variance
#
# $$
# \mu_{nc} = \bar w_c \cdot \tilde x_n, \qquad
# v_{nc} = \tilde x_n^\top \Lambda_c^{-1} \tilde x_n.
# $$
#
# The pinned class's score is known exactly, so it has $\mu = v = 0$.
#
# The ELBO's second term involves only Gaussians, and has a formula. For the
# first, write $\operatorname{lse}(g) = \log \sum_c e^{g_c}$, the
# *log-sum-exp*, so that $\log \pi_c = g_c - \operatorname{lse}(g)$. A row
# with counts $y$ and total $T$ contributes a constant, plus
#
# $$
# y \cdot \mu - T\, \mathbb E[\operatorname{lse}(g)].
# $$
#
# All the difficulty is now in one expectation, which does not involve the
# counts. That is why Infer.NET offers only VMP for the softmax. Its other
# main algorithm, expectation propagation, would average the likelihood and
# not its logarithm, and so face a new integral for every pattern of counts.
#
# ## The tilted bound
#
# If we replace $\mathbb E[\operatorname{lse}(g)]$ by an upper bound $U$,
# then $\mathcal L$ can only fall, and is still below the log evidence. Two
# facts give us such a bound. The mean of a logarithm is at most the
# logarithm of the mean, which is *Jensen's inequality*. And a Gaussian
# score has $\mathbb E[e^g] = e^{\mu + v/2}$. So we could take
# $U = \log \sum_c e^{\mu_c + v_c/2}$.
#
# We can do better. Jensen's inequality is tight only if the quantity that
# we average hardly varies, and $\operatorname{lse}(g)$ varies a lot. But it
# is nearly a straight line, and we can average a straight line exactly. So
# subtract a line, $a \cdot g$, and use the inequality only on what is left.
# Here is the remainder for two classes, with a free score
# $g \sim \mathcal N(1.5, 1)$. Find the *tilt* $a$ that levels it where $g$
# is likely to be.


# %% tags=["hide-input"]
def plot_tilt(a):
    g = torch.linspace(-6.5, 9.5, 321)
    q = (-((g - 1.5) ** 2) / 2).softmax(0)
    left = g.exp().log1p() - a * g
    gap = (q @ left.exp()).log() - q @ left
    frame = pd.DataFrame({"g": g, "left": left, "q": 30 * q - 1.5})
    return (
        p9.ggplot(frame, p9.aes("g", "left"))
        + p9.geom_ribbon(
            p9.aes(ymin=-1.5, ymax="q"), fill=ORANGE, alpha=0.5
        )
        + p9.geom_line(size=1)
        + p9.annotate("text", 1.5, -1.2, label="q(g)", size=14)
        + p9.annotate(
            "text", 0.2, 3.4, label=f"Bound is {gap:.3f} too high", size=14
        )
        + p9.coord_cartesian(xlim=(-2, 5), ylim=(-1.3, 3.7))
        + p9.labs(x="Score, g", y="lse(g) - a g")
    )


slider(
    {f"{a:g}": plot_tilt(a) for a in (0, 0.2, 0.4, 0.6, 0.75, 0.9, 1)},
    label="Tilt",
    alt="The log-sum-exp less a straight line, above the Gaussian belief "
    "about the score. As the tilt rises to about three quarters the curve "
    "becomes level over the Gaussian, and the bound's error shrinks.",
    size=(6.4, 2.9),
)

# %% [markdown]
# With any number of classes, $a$ is a vector, and
#
# $$
# \begin{aligned}
# \mathbb E[\operatorname{lse}(g)]
#   &= a \cdot \mu
#     + \mathbb E\Big[\log \sum_c e^{g_c - a \cdot g}\Big] \\
#   &\le a \cdot \mu + \log \sum_c \mathbb E[e^{g_c - a \cdot g}].
# \end{aligned}
# $$
#
# The exponent is Gaussian, with mean $\mu_c - a \cdot \mu$. It holds $g_c$
# with weight $1 - a_c$ and every other score with weight $-a_{c'}$, so its
# variance is $(1 - 2 a_c)\, v_c + \sum_{c'} a_{c'}^2 v_{c'}$. Apply the
# formula for $\mathbb E[e^g]$, and take outside the pieces that are the
# same for every $c$. This leaves the *tilted bound* of
# [Knowles and Minka](../reference/bibliography.md#knowles2011):
#
# $$
# U = \tfrac12 \sum_c a_c^2 v_c
#   + \operatorname{lse}\big(\mu + (\tfrac12 - a) \odot v\big),
# $$
#
# where $\odot$ multiplies elementwise. The gradient of $\operatorname{lse}$
# is the softmax, so setting $U$'s slope in $a$ to zero gives the best tilt:
#
# $$
# a = \operatorname{softmax}\big(\mu + (\tfrac12 - a) \odot v\big).
# $$
#
# With $v = 0$ this is just the class probabilities. Otherwise $a$ is on
# both sides, and we find it by moving $a$ towards the right-hand side again
# and again, in steps short enough not to overshoot when $v$ is large. Four
# [other bounds](../appendix/other-bounds.ipynb) are in the appendix.


# %%
def best_tilt(mu, v):
    a, step = mu.softmax(-1), 1 / (1 + v.amax(-1, keepdim=True) / 4)
    for _ in range(300):
        gap = (mu + (0.5 - a) * v).softmax(-1) - a
        a = a + step * gap
        if gap.abs().max() < 1e-10:
            break
    return a


# %% [markdown]
# ## Messages
#
# We could now hand $\mathcal L$ to any optimiser. But if each row's
# likelihood were a Gaussian function of its scores, this would be linear
# regression, which has a formula. So we approximate the likelihood by such
# a function. Each score tells the softmax factor its mean and variance, and
# the factor replies with a Gaussian shape,
# $\exp(\nu g - \tfrac12 \tau g^2)$, to use in place of the likelihood.
# These are the *messages*, and the dot product relays them to and from the
# weights. In the picture, the softmax and the multinomial share one square.

# %% tags=["hide-input"]
graph = daft.PGM([8, 1.7], [0, 0.15], grid_unit=2, node_unit=1.15)
chain = ["prior", "$w_c$", "dot", "$g_{nc}$", "softmax", "$y_n$"]
places = [0.4, 1.3, 3.3, 4.2, 6.4, 7.5]
square = {"fixed": True, "shape": "rectangle", "scale": 1.5}
for i, (label, place) in enumerate(zip(chain, places, strict=True)):
    style = {"observed": i == 5} if i % 2 else {**square, "offset": (0, 5)}
    graph.add_node(label, label, place, 1, fontsize=13, **style)
    if i:
        graph.add_edge(chain[i - 1], label, directed=False)
with np.errstate(divide="ignore"):  # daft takes each edge's slope
    axes = graph.render()
for start, end, side, text in [  # in centimetres
    (3.5, 5.7, 1, r"$\bar w_c, \Lambda_c$"),
    (9.3, 11.5, 1, r"$\mu, v$"),
    (11.5, 9.3, -1, r"$\tau, \nu$"),
    (5.7, 3.5, -1, r"$\tau \tilde x \tilde x^\top, \nu \tilde x$"),
]:
    colour, level = ORANGE if side > 0 else PALETTE[2], 1.7 + 0.35 * side
    arrow = {"arrowstyle": "->", "lw": 2, "color": colour}
    axes.annotate("", (end, level), (start, level), arrowprops=arrow)
    middle = (start + end) / 2, level + 0.55 * side
    axes.text(*middle, text, ha="center", va="center", size=14)
show(
    graph.figure,
    alt="A factor graph from the prior through the weights and a score to "
    "the counts. Means and variances travel right, and the softmax "
    "factor's Gaussian message travels left to the weights.",
)

# %% [markdown]
# Which $\tau$ and $\nu$? The row adds $y \cdot \mu - T U$ to the ELBO. In
# its place, each score's message would add its expected logarithm,
# $\nu \mu - \tfrac12 \tau (\mu^2 + v)$. We give the two the same slopes in
# $\mu$ and in $v$, so that if $q$ comes to rest where one is flat, the
# other is flat too.
#
# At the best tilt $U$ is flat in $a$, so we may hold $a$ still while we
# differentiate, and the softmax that appears is $a$ itself. With the
# message's slopes on the left and the row's on the right,
#
# $$
# \begin{aligned}
# \nu_c - \tau_c \mu_c &= y_c - T a_c, \\
# -\tfrac12 \tau_c &= -T \big(\tfrac12 a_c^2
#   + (\tfrac12 - a_c)\, a_c\big).
# \end{aligned}
# $$
#
# Solving these gives the message:
#
# $$
# \boxed{\begin{aligned}
# \tau_c &= T a_c (1 - a_c), \\
# \nu_c &= \tau_c \mu_c + y_c - T a_c.
# \end{aligned}}
# $$
#
# The message's precision $\tau$ is the variance of a binomial count, so a
# row says most about a class whose probability is near a half. Its mean
# $\nu / \tau$ is the current score, pushed up if the class was seen more
# often than expected and down if less. Here is one row with counts of seven
# and three. The message fits the likelihood only near $q$, the orange hill,
# so once $q$ has moved we must ask again.


# %% tags=["hide-input"]
def stand_in(mu):
    g = torch.linspace(-3, 4.5, 151)
    a = best_tilt(torch.tensor([mu, 0]), torch.tensor([0.2, 0]))[0]
    tau = 10 * a * (1 - a)
    exact = 7 * g - 10 * g.exp().log1p()
    message = (tau * mu + 7 - 10 * a) * g - tau * g**2 / 2
    q = (-((g - mu) ** 2) / 0.4).softmax(0)
    message += q @ (exact - message)  # its height is arbitrary
    return pd.DataFrame(
        {"g": g, "likelihood": exact, "message": message, "q": 70 * q - 18}
    ).assign(belief=f"q centred on {mu:g}")


frame = pd.concat(map(stand_in, (-1.0, 2.5)))
names = pd.DataFrame(
    {
        "g": [1.1, 1.4],
        "likelihood": [-13, -4],
        "belief": "q centred on -1",
    }
).assign(name=["likelihood", "message"])
show(
    p9.ggplot(frame, p9.aes("g", "likelihood"))
    + p9.geom_ribbon(p9.aes(ymin=-18, ymax="q"), fill=ORANGE, alpha=0.5)
    + p9.geom_line(size=0.9)
    + p9.geom_line(p9.aes(y="message"), colour=PALETTE[2], size=0.9)
    + p9.geom_text(p9.aes(label="name", colour="name"), names, size=14)
    + p9.scale_colour_manual(["black", PALETTE[2]], guide=None)
    + p9.facet_wrap("belief")
    + p9.coord_cartesian(ylim=(-17.3, -3))
    + p9.labs(x="Score, g", y="Logarithm"),
    alt="One row's log-likelihood, and the parabola that stands in for "
    "it, for two beliefs about the score. Each parabola hugs the curve "
    "where its belief lies, and parts from it elsewhere.",
    size=(6.4, 2.9),
)

# %% [markdown]
# Now pass the messages back to the weights. With the other Gaussians held
# still, the best $q(B_c)$ is its prior times the messages from all the
# rows, at $g_{nc} = B_c \cdot x_n + \bar m_c$. Its logarithm is a quadratic
# in $B_c$, from which we read off the precision $\Lambda$ and the precision
# times mean, $\eta$:
#
# $$
# \begin{aligned}
# \Lambda &= I + \sum_n \tau_{nc}\, x_n x_n^\top, \\
# \eta &= \sum_n (\nu_{nc} - \tau_{nc} \bar m_c)\, x_n.
# \end{aligned}
# $$
#
# The intercept's update is the same, with 1 in place of $x_n$ and the rest
# of the score, $\bar B_c \cdot x_n$, in place of $\bar m_c$. In the code,
# `X` holds the $\tilde x_n$, `w` and `precision` have an entry for each
# free class, and `part` picks out the coefficients or the intercept.


# %%
def score_moments(X, w, precision):
    mu, v = X @ w.T, ((X @ precision.inverse()) * X).sum(-1).T
    return pad(mu, (0, 1)), pad(v, (0, 1))  # zeros for the pinned class


def softmax_messages(y, mu, v):
    T, a = y.sum(1, keepdim=True), best_tilt(mu, v)
    tau = T * a * (1 - a)
    return tau, tau * mu + y - T * a


def update(X, w, tau, nu, c, part):
    x = X[:, part]
    rest = X @ w[c] - x @ w[c, part]
    Lambda = torch.eye(x.shape[1]) + (tau[:, c] * x.T) @ x
    return Lambda, (nu[:, c] - tau[:, c] * rest) @ x


# %% [markdown]
# A *sweep* updates each Gaussian in turn. Start from the prior, sweep until
# nothing moves, and that is the whole algorithm.


# %%
def gaussians(w):
    parts = slice(0, -1), slice(-1, None)  # coefficients, then intercept
    return [(c, part) for c in range(len(w)) for part in parts]


def sweep(X, y, w, precision, messages=softmax_messages):
    w, precision = w.clone(), precision.clone()
    for c, part in gaussians(w):
        tau, nu = messages(y, *score_moments(X, w, precision))
        precision[c, part, part], eta = update(X, w, tau, nu, c, part)
        w[c, part] = torch.linalg.solve(precision[c, part, part], eta)
    return w, precision


# %% [markdown]
# ## Does it work?
#
# The staircase at the top of the page is the path of these sweeps. For a
# larger test we take the example from
# [Infer.NET's guide](../reference/bibliography.md#infernet), with 1000
# rows, six features and four classes, and say that a run has converged when
# every mean is within $10^{-5}$ of the one that Infer.NET finally reaches.
#
# Our sweep computes all the messages afresh for every Gaussian, which would
# be ruinous with a thousand classes. Infer.NET computes them once and
# updates all the classes together. But then each update assumes that the
# others stay put, which they do not, and together they can overshoot. So it
# uses *damping*: $\Lambda$ and $\eta$ move only a fraction $\rho$ of the
# way to their new values. Let us try that too.


# %%
def simultaneous_sweep(X, y, w, precision, rho):
    tau, nu = softmax_messages(y, *score_moments(X, w, precision))
    new_w, new_precision = w.clone(), precision.clone()
    for c, part in gaussians(w):
        Lambda, eta = update(X, w, tau, nu, c, part)
        old = precision[c, part, part]
        new_precision[c, part, part] = Lambda = old.lerp(Lambda, rho)
        eta = (old @ w[c, part]).lerp(eta, rho)
        new_w[c, part] = torch.linalg.solve(Lambda, eta)
    return new_w, new_precision


# %% tags=["hide-input"]
def run(step, X, y, *options, limit=sweeps):
    """Return each q from the prior on, until it settles or blows up."""
    free, size = y.shape[1] - 1, X.shape[1]
    path = [(torch.zeros(free, size), torch.eye(size).repeat(free, 1, 1))]
    for _ in range(limit):
        w, precision = step(X, y, *path[-1], *options)
        if not w.abs().max() < 100:
            break
        path.append((w, precision))
        if (w - path[-2][0]).abs().max() < 1e-8:
            break
    return path


data = load_results("softmax_tutorial")
features, counts = data.filter(regex="^x"), data.filter(regex="^y")
X = torch.tensor(features.assign(intercept=1.0).to_numpy())
y = torch.tensor(counts.to_numpy(dtype=float))
infernet = load_results("infernet_tutorial")
answer = torch.tensor(infernet["mean"].to_numpy()).reshape(3, 7)


def errors(path):
    return np.array([(w - answer).abs().max().item() for w, _ in path])


def arrival(path, unit="sweeps"):
    """Say how a run ended: at the answer, or how far from it."""
    error = errors(path)
    if error[-1] < 1e-5:
        return f"converges in {(error > 1e-5).sum()} {unit}"
    return f"is out by {error[-1]:.2g} after {len(error) - 1} {unit}"


paths = {
    "in turn": run(sweep, X, y),
    "together, damped": run(simultaneous_sweep, X, y, damping),
    "together, undamped": run(simultaneous_sweep, X, y, 1.0),
}
frame = pd.concat(
    pd.DataFrame({"error": errors(path), "run": name}).reset_index()
    for name, path in paths.items()
).query("error > 1e-6")
ends = frame.groupby("run").tail(1).copy()
ends.loc[ends["run"] == "together, damped", "error"] *= 30
show(
    p9.ggplot(frame, p9.aes("index", "error", colour="run"))
    + p9.geom_line(size=0.9)
    + p9.geom_text(p9.aes(label="'  ' + run"), ends, ha="left", size=14)
    + p9.expand_limits(x=1.55 * frame["index"].max() + 1)
    + p9.scale_y_log10(expand=(0.08, 0))
    + p9.scale_colour_manual([ORANGE, PALETTE[2], PALETTE[7]], guide=None)
    + p9.labs(x="Sweeps", y="Largest error in a mean"),
    alt="Error against sweeps on a logarithmic scale. Updates in turn fall "
    "along a steep straight line, and damped simultaneous ones along a "
    "gentler one. Undamped simultaneous updates shoot upwards.",
    size=(6.4, 3.3),
)

# %% tags=["remove-input"]
in_turn, damped, undamped = paths.values()
small = run(sweep, torch.ones(1, 1), seen[None], limit=3)[-1][0]
claim(
    torch.allclose(small[:, 0], route[6][0], atol=1e-6),
    "These sweeps retrace the staircase of the first picture.",
)
settles = claim(
    errors(in_turn)[-1] < 1e-5,
    "Updates in turn reach Infer.NET's means with no damping.",
)
claim(
    errors(damped)[-1] < 1e-5,
    "Damped simultaneous updates reach Infer.NET's means.",
)
explodes = claim(
    errors(undamped)[-1] > 10, "Undamped simultaneous updates diverge."
)
theirs = load_results("infernet_sweeps").set_index("classes")
claim(
    theirs["error_after_50"][4] > 3 * infernet["sd"].max(),
    "After 50 sweeps, one of Infer.NET's means is out by over three sds.",
)
verdict = """Without damping it blows up. So damping is the price of
simultaneous updates, and not a part of message passing itself."""
say(
    f"""Updating in turn, with no damping, {arrival(in_turn)}. Updating
together, with $\\rho = {damping:g}$, {arrival(damped)}.
{verdict if settles and explodes else ""}

Infer.NET is no quicker. It stops by default after 50 sweeps, when one of
its means is still wrong by {theirs["error_after_50"][4]:.2f}, several times
any posterior sd. To come to rest it needs {theirs["sweeps"][4]} sweeps
here, against {theirs["sweeps"][2]} on a problem with two classes and
{theirs["sweeps"][50]} on one with fifty. Something about classes makes
message passing crawl."""
)

# %% [markdown]
# ## Why it crawls, and the cure
#
# Look at the staircase again. The counts settle the *difference* between
# the two free classes, so neither intercept can go far while the other
# stands still. What is uncertain is their common level against the pinned
# class, and moving that means moving together, along the ridge. With more
# classes, each is held back by all the others.
#
# The algebra says the same. Substitute $\nu$ into $\eta$. The terms in
# $\tau$ add up to $(\Lambda - I)$ times the old mean, so the new mean,
# $\Lambda^{-1} \eta$, is the old one plus a step. With damping,
#
# $$
# \begin{aligned}
# \bar w_c &\leftarrow \bar w_c + \rho\, \Lambda_c^{-1} r_c, \\
# r_c &= \sum_n (y_{nc} - T_n a_{nc})\, \tilde x_n - \bar w_c.
# \end{aligned}
# $$
#
# Here $r$ is the gradient of $\mathcal L$ in the means. So a sweep is a
# gradient step scaled by $q$'s own covariance, known as a *natural
# gradient* step. A full step would land on the top if the ELBO were a
# quadratic with curvature $\Lambda$.
#
# The real curvature, $H$, is the derivative of $-r$ in the means. The tilt
# in $r$ is a softmax of $\mu + (\tfrac12 - a) \odot v$, and we hold the
# small second term still. The softmax has derivative
# $A = \operatorname{diag}(a) - a a^\top$, so the blocks of $H$ within a
# class and between two classes are
#
# $$
# \begin{aligned}
# H_{cc} &= I + \sum_n T_n a_{nc} (1 - a_{nc})\,
#   \tilde x_n \tilde x_n^\top, \\
# H_{cc'} &= -\sum_n T_n a_{nc} a_{nc'}\, \tilde x_n \tilde x_n^\top.
# \end{aligned}
# $$
#
# $\Lambda$ comes from the first line, and knows nothing of the second,
# whose minus sign says that the ELBO is flatter when classes move together.
# So use $H$ in its place, and move all the means at once. That is Newton's
# method. The precisions still come from the messages, and the means still
# stop where $r = 0$, so we change the route and not the destination.


# %%
def curvature(X, y, a):
    A = torch.diag_embed(a) - a[:, :, None] * a[:, None, :]
    H = torch.einsum("n,ncd,ni,nj->cidj", y.sum(1), A, X, X)
    H = H.flatten(2).flatten(0, 1)  # a row and a column for each weight
    return H + torch.eye(len(H))


def newton_step(X, y, w, precision):
    _, precision = simultaneous_sweep(X, y, w, precision, rho=1.0)
    a = best_tilt(*score_moments(X, w, precision))[:, :-1]
    r = (y[:, :-1] - y.sum(1, keepdim=True) * a).T @ X - w
    step = torch.linalg.solve(curvature(X, y, a), r.flatten())
    return w + step.view_as(w), precision


# %% tags=["hide-input"]
newton = run(newton_step, X, y, limit=20)
w, precision = newton[-1]

# %% tags=["remove-input"]
say(
    f"""Newton's method {arrival(newton, "steps")}. The package works this
way, with two additions. It shortens any step that would lower the ELBO,
since far from the top the curvature can mislead. And with many classes it
never builds $H$, but only multiplies vectors by it, which takes time in
proportion to $C$."""
)

# %% [markdown]
# None of this needed the ELBO's value, but it makes a good last check. Here
# it is, with the standard formula for the divergence between two Gaussians.
# The package's defaults are a different model, which learns its prior. Ours
# is `SoftmaxRegression.infer_net()`, and it returns $q$ if we ask for
# `covariance="mean-field"`.


# %%
def elbo(X, y, w, precision):
    mu, v = score_moments(X, w, precision)
    T, a = y.sum(1), best_tilt(mu, v)
    U = (a**2 * v).sum(1) / 2 + (mu + (0.5 - a) * v).logsumexp(1)
    constant = (T + 1).lgamma() - (y + 1).lgamma().sum(1)
    trace = precision.inverse().diagonal(dim1=1, dim2=2).sum(1)
    KL = (trace + (w**2).sum(1) - X.shape[1] + precision.logdet()) / 2
    return ((constant + (y * mu).sum(1) - T * U).sum() - KL.sum()).item()


# %% tags=["hide-input"]
sd = precision.inverse().diagonal(dim1=1, dim2=2).sqrt()
model = SoftmaxRegression.infer_net(covariance="mean-field")
model.fit(features, counts)
answers = {
    "This page": (w, sd, elbo(X, y, w, precision)),
    "The package": (
        np.c_[model.coef_, model.intercept_][:-1],
        np.c_[model.coef_sd_, model.intercept_sd_][:-1],
        model.elbo_,
    ),
    "Infer.NET": (infernet["mean"], infernet["sd"], infernet["elbo"][0]),
}
results = pd.DataFrame(
    [np.r_[np.ravel(m), np.ravel(s), e] for m, s, e in answers.values()],
    index=pd.Index(list(answers), name="Program"),
)
digits = {"First weight": 4, "Its sd": 4, "ELBO": 2}
table(results.iloc[:, [0, w.numel(), -1]].set_axis(digits, axis=1), digits)

# %% tags=["remove-input"]
spread = results.max() - results.min()
same = claim(
    spread.iloc[:-1].max() < 1e-5 and spread.iloc[-1] < 1e-4,
    "Newton's steps, the package and Infer.NET agree on every mean and "
    "sd to 1e-5, and on the ELBO.",
)
left = damped[min(50, len(damped) - 1)][0] - answer
claim(
    (left - left.mean(0)).norm() < 0.15 * left.norm(),
    "After 50 damped sweeps, nearly all the error left is common to the "
    "free classes.",
)
if same:
    say("All three programs agree on every other mean and sd too.")

# %% [markdown]
# ## Summary

# %% tags=["remove-input", "headline"]
say(
    f"""The softmax factor sends each score a Gaussian message, which turns
the fit into repeated linear regression. On Infer.NET's own example, damped
message passing {arrival(damped)}. Newton's method, which lets the classes
move together, {arrival(newton, "steps")}."""
)

# %% [markdown]
# - Variational inference climbs the ELBO. Here its only hard term is
#   $\mathbb E[\operatorname{lse}(g)]$, which the tilted bound replaces.
# - A message is the Gaussian with the same slopes as that bound:
#   $\tau = T a (1 - a)$ and $\nu = \tau \mu + y - T a$.
# - A sweep ignores the curvature between classes, and so it crawls.
#
# We have cured the route, but the precision of $q$ is still $\Lambda$ and
# not $H$. [Can we trust its error bars?](error-bars.ipynb)
#
# ## Exercises
#
# ### Exercise 1
#
# Near the answer, a simultaneous sweep multiplies the error
# in the means by $I - \rho\, \Lambda^{-1} H$. Use the eigenvalues of
# $\Lambda^{-1} H$ to predict the largest $\rho$ that can settle, and try a
# little less and a little more with
# `errors(run(simultaneous_sweep, X, y, rho))`. Could a better $\rho$ cure
# the crawl?

# %% tags=["solution"]
H = curvature(X, y, best_tilt(*score_moments(X, w, precision))[:, :-1])
ratio = torch.linalg.solve(torch.block_diag(*precision), H)
eigenvalues = torch.linalg.eigvals(ratio).real
edge = 2 / eigenvalues.max().item()
below, above = (
    errors(run(simultaneous_sweep, X, y, rho, limit=200))[-1]
    for rho in (0.95 * edge, 1.05 * edge)
)
claim(
    below < 1e-3 and above > 1e-2,
    "The sweeps settle 5% below the predicted edge, and not 5% above it.",
)
say(
    rf"""Along an eigenvector the error is multiplied by
$1 - \rho \lambda$, so we need $\rho \lambda < 2$ for every eigenvalue. The
largest puts the edge at $\rho = {edge:.2f}$. But the smallest is
{eigenvalues.min():.3f}, so even at the edge a sweep removes only
{edge * eigenvalues.min():.0%} of the error in the slow direction. One
direction forces short steps, and another needs long ones."""
)

# %% [markdown]
# ### Exercise 2
#
# How much lower is the ELBO on these data because of the tilted bound?
# Estimate $\mathbb E[\operatorname{lse}(g)]$ by sampling the scores, and
# compare.

# %% tags=["solution"]
torch.manual_seed(seed)
mu, v = score_moments(X, w, precision)
a = best_tilt(mu, v)
U = (a**2 * v).sum(1) / 2 + (mu + (0.5 - a) * v).logsumexp(1)
noise = v.sqrt() * torch.randn(500, *v.shape)
sampled = torch.cat([mu + noise, mu - noise]).logsumexp(-1).mean(0)
lost = y.sum(1) @ (U - sampled)
claim(abs(lost) < 0.2, "The bound lowers the ELBO by less than 0.2.")
say(
    f"""Too little to matter: our estimate rounds to {lost:z.1f}. Using
each draw with both signs cancels most of the sampling noise. The scores
have variances near {v[:, :-1].mean():.3f}, and the bound's error is of the
order of their square. Whatever is wrong with this posterior, the bound is
not to blame."""
)

# %% [markdown]
# ### Exercise 3
#
# Build a new factor. In Poisson regression a count $y$ has
# log-likelihood $y g - e^g$, plus a constant. Derive its messages, give
# them to `sweep`, and recover the weights of some simulated data.


# %% tags=["solution"]
def poisson_messages(y, mu, v):
    tau = (mu + v / 2).exp()
    return tau, tau * mu + y - tau


torch.manual_seed(seed)
truth = torch.tensor([0.5, -0.3, 1.0])
rows = pad(torch.randn(500, 2), (0, 1), value=1.0)
events = torch.poisson((rows @ truth).exp())[:, None]
q = torch.zeros(1, 3), torch.eye(3)[None]
for _ in range(50):
    q = sweep(rows, events, *q, messages=poisson_messages)
found = q[0][0]
claim((found - truth).abs().max() < 0.1, "Poisson messages find the truth.")
say(
    rf"""No bound is needed, since the expected log-likelihood is exactly
$y \mu - e^{{\mu + v/2}}$. Matching its slopes gives
$\tau = e^{{\mu + v/2}}$ and $\nu = \tau \mu + y - \tau$. The sweeps find
${found[0]:.2f}$, ${found[1]:.2f}$ and ${found[2]:.2f}$, against the true
$0.5$, $-0.3$ and $1$. Nothing else had to change, which is the point of
passing messages."""
)

# %% [markdown]
# ## Further reading
#
# [Winn and Bishop](../reference/bibliography.md#winn2005) introduced VMP,
# and [Knowles and Minka](../reference/bibliography.md#knowles2011) extended
# it to factors such as the softmax.
# [Blei, Kucukelbir and McAuliffe](../reference/bibliography.md#blei2017)
# review variational inference as a whole.
