# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3 (ipykernel)
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Your own data
#
# Suppose that each row of your table is somebody who made a choice. What
# goes with each choice, and how far can you trust the answer? Name the
# choice before a `~`, and the features after it. One command fits a
# [softmax regression](../softmax/regression.ipynb) and writes a page that
# you can send to a colleague. This chapter is about reading that page.
#
# ```bash
# niceneuron report survey.csv "choice ~ age + region" -o report.html
# ```

# %% tags=["parameters"]
path = ""  # your file; empty for the book's example
formula = ""  # such as "choice ~ age + region", or "a + b + c ~ year"
sep = ""  # between the columns; empty to have it found
decimal = "."
thousands = ""
quotechar = None  # found from the file; empty for none
encoding = "utf-8"
skiprows = 0  # lines above the header, or a list of lines to skip
row_names = False  # True if rows start with a name, as R writes them
sheet = ""  # of a workbook
text = None  # columns to keep as text
na_values = None  # what is missing, in place of NA
survey_weights = ""  # a column
clusters = ""  # the column of a survey's primary sampling units
strata = ""  # and that of its strata
reference = ""  # the class to state the coefficients against
# None leaves each of the model's options to SoftmaxRegression.
prior_scale = None  # a number fixes the prior sd, in place of learning it
intercept_scale = None  # an intercept's prior sd
symmetric = None  # False pins the reference
standardise = None  # False puts the prior on the columns as given
overdispersion = None  # False for counts of independent people
inference = None  # "auto", "vmp" or "mcmc"
covariance = None  # "mean-field" is cheaper, but too sure
max_iter = None
level = 0.95  # of every interval
folds = 5  # of the cross-validation
seed = 0
save = ""  # a new CSV file for the coefficients
save_effects = ""  # and one for the effects

# %% tags=["imports"]
import numpy as np
import pandas as pd
from scipy.special import softmax
from sklearn.base import clone

from niceneuron.notebook import claim, escape, say, table
from niceneuron.report import Report, analyse

# %% tags=["hide-input"]
# fmt: off
report = analyse(
    path, formula, sep=sep, decimal=decimal, thousands=thousands,
    encoding=encoding, skiprows=skiprows, row_names=row_names, sheet=sheet,
    text=text, na_values=na_values, survey_weights=survey_weights,
    reference=str(reference), prior_scale=prior_scale,
    intercept_scale=intercept_scale, symmetric=symmetric,
    standardise=standardise, overdispersion=overdispersion,
    inference=inference, covariance=covariance, max_iter=max_iter,
    level=level, folds=folds, seed=seed, save=save,
    save_effects=save_effects, quotechar=quotechar, clusters=clusters,
    strata=strata,
)
# fmt: on
model, data, rows = report.model, report.data, report.rows
example = not path and not formula

# %% tags=["remove-input"]
fitted = f"The formula is <code>{escape(model.formula)}</code>."
if path:
    say(f"This report is on **{escape(report.source.name)}**. {fitted}")
else:
    say(f"""
    **No `path` was given, so this is the book's example:** voters in the
    American National Election Study of 1996, who rated their own views
    from 1 (left) to 7 (right). We blanked a few ages, to have some gaps.
    {fitted} Each panel changes one feature, and shows the *effect* on each
    party's probability.
    """)
report.show("effects")

# %% [markdown]
# ## Start with the findings
#
# The report opens with a verdict on the whole model, and then puts the
# solid dots into words.

# %%
report.show("findings")

# %% [markdown]
# Each number is an **average marginal effect**. A feature's
# categories are compared with one of them, its *baseline* $a$. Give every
# row the category $b$, leave its other features alone, and predict. Do the
# same with $a$. The effect on class $c$ is the mean difference over the $N$
# rows,
#
# $$
# \frac{1}{N} \sum_n \big[ \pi_c(x_n \text{ with } b)
#   - \pi_c(x_n \text{ with } a) \big] ,
# $$
#
# where $\pi_c$ is the class's probability. For a numeric feature we
# average the slope of $\pi_c$ instead, and multiply by the step that is
# quoted. Repeating the sum for many draws from the posterior gives the
# interval. What one class gains the others lose, so the dots in each panel
# add up to zero.
#
# ## Look at the curves
#
# One slope is a poor summary of a curve that bends. These figures move one
# feature across its range, and again average the predictions over the
# rows. The rings are the shares that were observed.

# %% tags=["remove-input"]
report.show("probabilities")

# %% [markdown]
# A ring that stands for few rows can miss the band by chance. The rows
# there may also differ in other features, which the line allows for and the
# ring does not. But if a run of rings misses on one side, suspect the
# formula. The spline `bs(x, df=4)` lets the scores bend with `x`, and the
# interaction `x * g` gives each category of `g` its own slope.
#
# ## Quote a coefficient with its baseline
#
# A coefficient is what one more unit of its term adds to the log odds of a
# class, and its exponential is the odds ratio. Neither means anything
# until you say against which class, and against which baseline. A term that
# ends in `[T.b]` compares category `b` with the baseline, and one unit of
# `scale(x)` is one sd of `x`.

# %% tags=["remove-input"]
report.show("coefficients")

# %% [markdown]
# The reference class is only for quoting. The command has the defaults of
# `SoftmaxRegression`, which
# [pins no class](../softmax/votes-and-tumours.ipynb#pin-no-class) and
# learns its prior on standardised columns, so that neither your names nor
# your units matter. For counts it also allows for
# [overdispersion](../softmax/real-counts.ipynb).
#
# ## Ask whether to believe it
#
# Look at enough intervals and one will miss zero by luck. So an effect
# becomes a firm finding only if three things hold.
#
# 1. **It is too far from zero to be luck.** The more effects we look at,
#    the further it must be. The Benjamini–Hochberg rule sets the distance,
#    so that few of the findings are expected to be false.
# 2. **The features predict.** In cross-validation, the formula's log loss
#    must beat that of a model with no features by two standard errors.
# 3. **The fit passes its checks.** Did it converge, and does
#    [fake data](../softmax/real-counts.ipynb#ask-the-model-for-fake-data)
#    look like yours? Where the
#    [Gaussian](../softmax/error-bars.ipynb) may be far from the posterior,
#    the fit has already sampled or widened it.

# %% tags=["remove-input"]
report.show("checks")

# %% [markdown]
# ## Say which rows belong together
#
# Unless you say otherwise, all this assumes independent rows. If one person
# or one school fills several, the intervals may be far too narrow, and no
# check will say so. Add `(1 | school)` to the formula, and each school gets
# its own effect on every score, a *random intercept*. The report then plots
# those effects, and averages the others over schools. For a survey, name
# its `clusters` and `strata` instead, and the intervals come from how much
# the clusters differ. Either way the cross-validation holds out whole
# schools or clusters, or else a feature could predict just by giving away
# which one a row is from.

# %% tags=["remove-input"]
report.show("groups")

# %% [markdown]
# ## See who is missing
#
# A row is dropped if it lacks a value that the formula needs. If those who
# withhold an answer differ from those who give it, the report describes
# only those who give it. Check, too, that each column was read as you
# meant: a code such as 1, 2, 3 is a number unless you write `C(code)`.

# %% tags=["remove-input"]
report.show("rows")

# %% tags=["remove-input"]
if path:
    report.show("settings")

# %% [markdown]
# ## Run it on your file
#
# In the notebook, set `path` and `formula` among the parameters and run all
# the cells. Then `report.save("report.html")` writes the page. Papermill
# runs the notebook from a shell, as below. A formula is Python code, so run
# only one that you trust.
#
# ```bash
# papermill book/beyond/your-own-data.ipynb report.ipynb \
#     -p path survey.csv -p formula "choice ~ age + region"
# ```
#
# ## Summary

# %% tags=["remove-input", "headline"]
say(f"""
Read a report's verdict first, then its effects in percentage points, then
the rows that it dropped. In this report
{report.effects["reported"].sum()} of {len(report.effects)} effects survive
the allowance for chance, the cross-validation and the checks of the fit.
""")
if example:
    claim(
        report.verdict.standing == "firm",
        "On the example the features help, and the fit passes its checks.",
    )
    panels = report.effects.groupby(["feature", "contrast"], observed=True)
    claim(
        panels["mean"].sum().abs().max() < 1e-6,
        "The effects of one change add up to zero over the classes.",
    )

# %% [markdown]
# ## Exercises
#
# The fit is `model`, the table is `data`, and `rows` holds those of its
# rows that were used. The solutions run only on the book's example.
#
# ### Exercise 1
#
# Shuffle the choices, so that there is nothing to find, refit, and look at
# `Report(model, rows).effects`. Over twenty shuffles, how often does some
# interval miss zero, and how often is an effect `reported` as a finding?

# %% tags=["solution"]
if example:
    rng = np.random.default_rng(seed)
    response = model.response_[0]
    misses = findings = 0
    for _ in range(20):
        noise = rows.assign(**{response: rng.permutation(rows[response])})
        effects = Report(clone(model).fit(noise), noise, folds=2).effects
        misses += (effects["lower"] * effects["upper"] > 0).any()
        findings += effects["reported"].any()
if example:
    say(f"""
    Some interval misses zero in {misses} of the 20 shuffles, and the report
    has a finding in {findings}. Each interval alone errs one time in
    twenty, but there are {len(effects)} of them.
    """)
    claim(findings < misses, "Noise gives fewer findings than intervals.")

# %% [markdown]
# ### Exercise 2
#
# Does age earn its place? The ELBO approximates the log evidence, so fit
# the model without age, and see which has the higher `elbo_`. Remember the
# gaps.

# %% tags=["solution"]
if example:
    without = f"{model.formula} - scale(age)"
    smaller = clone(model).set_params(formula=without)
    careless = model.elbo_ - smaller.fit(data).elbo_
    fair = model.elbo_ - smaller.fit(data[model.used_]).elbo_
if example:
    say(f"""
    Age seems to change the ELBO by ${careless:+z.1f}$. But the smaller
    model kept {len(model.dropped_)} rows that the other dropped, and every
    row lowers the ELBO. On the same rows the change is ${fair:+z.1f}$.
    """)
    if claim(careless > 0 > fair, "Age helps only on unequal rows."):
        say("So age does not earn its place.")

# %% [markdown]
# ### Exercise 3
#
# Build an effect that the report lacks: how many *times* likelier each
# party becomes as `left to right` goes from its lower quartile to its upper
# one, with an interval. `model.sample` draws weights, and
# `model.design_matrix` turns rows into the numbers that they multiply.

# %% tags=["solution"]
if example:
    coef, intercept = model.sample(1000)
    name = "left to right"

    def average_at(quantile):
        """Return (draws, classes), with every row at this quantile."""
        value = rows[name].quantile(quantile, interpolation="nearest")
        X = model.design_matrix(rows.assign(**{name: value})).to_numpy()
        scores = coef @ X.T + intercept[:, :, None]
        return softmax(scores, axis=1).mean(axis=2)

    ratio = average_at(0.75) / average_at(0.25)
    ends = np.quantile(ratio, [0.5, 0.025, 0.975], axis=0).T
    classes = pd.Index(model.classes_, name="Class")
    table(pd.DataFrame(ends, classes, ["Ratio", "Lower", "Upper"]), 2)
if example:
    say("""
    Anything that you can compute from one set of weights has a posterior:
    compute it for every draw, and take quantiles last.
    """)

# %% [markdown]
# ## Further reading
#
# `niceneuron report --help` lists the options. In the project's `docs`
# folder, `your-own-data.md` gives the rules behind each verdict,
# `formulas-and-files.md` covers formulas and awkward files, and `groups.md`
# covers random intercepts and survey designs.
