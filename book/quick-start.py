# %% [markdown]
# # Quick start
#
# Here are both tools at work, each in a dozen lines that you can copy.
#
# ## A gate that turns away from static
#
# A network sees a [written digit](reference/bibliography.md#optdigits) and
# hears it [spoken](reference/bibliography.md#fsdd). In each training pair,
# one of the two is spoilt by static.

# %% tags=["parameters"]
first = 0  # the first of the test pictures to show

# %% tags=["imports"]
# %%
from functools import partial

import pandas as pd
import plotnine as p9
import torch
from matplotlib import pyplot as plt

from niceneuron.datasets import add_static, load_paired_digits
from niceneuron.gmu import GMUClassifier, Recipe, train
from niceneuron.notebook import claim, say, show, slider, table
from niceneuron.plot import COLOURS, plot_probabilities

torch.set_default_dtype(torch.float64)
rng, n, widths = torch.manual_seed(0), 30_000, (64, 52)
pairs, test = load_paired_digits((0.75, 0.25))
picture, sound, digit = pairs.sample(n)
levels = torch.rand(n, 1) * torch.eye(2)[torch.randint(2, (n,))]
inputs = pairs.standardise(*add_static(picture, sound, levels, rng))
gate = {"gate_input": "raw", "shared_gate": True}
build = partial(GMUClassifier, widths, 32, n_classes=10, **gate)
recipe = Recipe(steps=400, learning_rate=0.03, batch_size=128)
network, _ = train(build, (*inputs, digit), recipe, seed=0)


# %% tags=["hide-input"]
@torch.no_grad()
def listen(level):
    """Spoil the test pictures; return them, their weights and answers."""
    noisy = add_static(*test[:2], (level, 0), rng.manual_seed(1))
    inputs = pairs.standardise(*noisy)
    weight = network.unit.gate(*inputs)[:, 0]
    return noisy[0], weight, network(*inputs).argmax(1)


def draw(pictures, weight, answer):
    figure, axes = plt.subplots(
        2, 5, figsize=(5.6, 2.9), layout="constrained", sharex="row"
    )
    for i, (top, bottom) in enumerate(axes.T, first):
        top.imshow(pictures[i].view(8, 8), cmap="Greys", vmin=0, vmax=16)
        top.set_title(f"“{answer[i]}”", size=14)
        bottom.bar(0, [1, weight[i]], color=["0.9", COLOURS["shared gate"]])
        bottom.text(0, 0.5, f"{weight[i]:.2f}", ha="center", size=13)
        top.axis("off")
        bottom.axis("off")
    right = (answer == test.digit).double().mean()
    figure.suptitle(f"The network names {right:.0%} of digits rightly")
    figure.supxlabel("The gate's weight on each picture", size=13)
    return figure


heard = {f"{r / 6:.0%}": listen(r / 6) for r in range(7)}
slider(
    {level: draw(*each) for level, each in heard.items()},
    label="Static on the pictures",
    name="gate",
    alt="""Five handwritten digits, each above a bar for the weight that
    the gate gives it. As the digits fade into static the bars drain, and
    the network goes on naming most digits from the sound.""",
)

# %% tags=["remove-input"]
(_, clean, _), (_, spoilt, answer) = heard["0%"], heard["100%"]
right = (answer == test.digit).double().mean()
if claim(
    spoilt.mean() < clean.mean() / 2 and right > 0.8,
    "The gate turns away from static, and most answers stay right.",
):
    say(
        f"""Drag the slider. The network's *gate* shares a weight of 1
between picture and sound. It gives a clean picture {clean.mean():.2f} on
average and pure static {spoilt.mean():.2f}, so {right:.0%} of its answers
are right with no picture at all. Nobody told it which input was spoilt."""
    )

# %% [markdown]
# In a network of your own, the gate is one layer:
# `BinaryGMU((64, 52), 32)` takes two inputs of those widths and returns 32
# fused features. Simply adding the two often does as well, so find out
# before you commit to a gate: `compare_fusion({"picture": A, "sound": B},
# y)` tries both on your data. [When does a gate
# pay?](gmu/real-modalities.ipynb) explains what decides the result.
#
# ## Class probabilities with error bars
#
# Which of three grapes was a wine made from? We have 178 wines, from the
# data that come with scikit-learn, and we ask what their alcohol says.

# %%
from sklearn.datasets import load_wine

from niceneuron.softmax import fit_formula

wines = load_wine(as_frame=True).frame
wines["grape"] = wines["target"].map({0: "A", 1: "B", 2: "C"})
model = fit_formula("grape ~ alcohol", wines)
bands = model.probability_bands(wines, along="alcohol")
effects = model.effects(wines)
checks = model.diagnose(wines)

# %% tags=["hide-input"]
sixth = pd.qcut(wines["alcohol"], 6)
shares = pd.crosstab(sixth, wines["grape"], normalize="index")
shares["value"] = wines.groupby(sixth, observed=True)["alcohol"].mean()
observed = shares.melt("value", var_name="class", value_name="share")
show(
    plot_probabilities(bands, "Alcohol (%)", observed=observed),
    alt="""Three curves with bands, over rings for the observed shares.
    Grape B is likeliest in weak wines and grape A in strong ones; grape C
    peaks between them.""",
    size=(5.6, 3.8),
)

# %% [markdown]
# Each band holds 95% of the posterior, and the rings are the shares seen
# in each sixth of the wines. There was nothing to set: the fit learns its
# own prior, and does not depend on the classes' names or the columns'
# units. `effects` turns it into what a paper would quote: the slope of each
# probability, per degree of alcohol, averaged over the wines.

# %% tags=["remove-input"]
table(effects[["class", "mean", "lower", "upper"]], digits=2)
if claim(
    (checks["verdict"] == "ok").all(), "The wines' fit passes every check."
):
    say(
        """Error bars are only as good as their model, so `diagnose` tries
to fault it, in part by simulating wines and comparing them with the real
ones. This fit passes every check."""
    )

# %% [markdown]
# ## Counts with nothing to find
#
# Here are eight types of cell,
# [counted in ten mice](reference/bibliography.md#haber2017). We split the
# mice in two at random, so that there is no difference to find. Mice differ
# by more than the luck of counting, so the fit gives each one noise of its
# own. In the formula, the dot stands for all the other columns.

# %%
import numpy as np

from niceneuron.datasets import load_haber

mice = load_haber().drop(columns="Mouse")
mice["coin"] = np.random.default_rng(0).permutation(10) % 2
honest = fit_formula(". ~ coin", mice)

# %% tags=["hide-input"]
import warnings

with warnings.catch_warnings(record=True, action="always") as caught:
    plain = fit_formula(". ~ coin", mice, overdispersion=False)
fits = {"without noise": plain, "default": honest}
slopes = pd.concat(
    each.summary().query("term == 'coin'").assign(model=name)
    for name, each in fits.items()
)
slopes["model"] = pd.Categorical(slopes["model"], list(fits))
show(
    p9.ggplot(slopes, p9.aes("class", "mean", ymin="lower", ymax="upper"))
    + p9.geom_hline(yintercept=0, colour="grey")
    + p9.geom_pointrange(
        p9.aes(colour="model"), position=p9.position_dodge(0.6), size=0.6
    )
    + p9.scale_colour_manual(
        [COLOURS["corrected"], COLOURS["overdispersed"]]
    )
    + p9.coord_flip()
    + p9.labs(x="", y="Effect of the coin, with 95% interval", colour=""),
    alt="""Two intervals for each of eight cell types. Without noise they
    are short, and most miss zero. The default's are several times as long,
    and all hold zero.""",
    size=(5.6, 3.8),
)

# %% tags=["remove-input"]
found = (slopes["lower"] * slopes["upper"] > 0).groupby(
    slopes["model"], observed=True
)
fooled, still = found.sum()
if claim(
    fooled > still and "overdispersion=True" in str(caught[0].message),
    "Without noise the fit finds more false effects, and warns of why.",
):
    say(
        f"""The fit finds an effect of the coin in {still or "none"} of the
8 types. Turn the noise off, with `overdispersion=False`, and it finds one
in {fooled}. If you turn off something that your data need, it warns you:

> {caught[0].message}"""
    )

# %% [markdown]
# ## Where next
#
# - To see why a gate has the form that it does, and when it is worth
#   having, start at [the synthetic problem](gmu/synthetic-data.ipynb).
# - To see where the error bars come from, and when to doubt them, start at
#   [softmax regression](softmax/regression.ipynb).
# - To get a report on a spreadsheet from one command, read
#   [Your own data](beyond/your-own-data.ipynb).
