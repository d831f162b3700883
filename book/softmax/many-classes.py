# %% [markdown]
# # Many classes
#
# Someone hands you a State of the Union address, without its date. Could
# you tell when it was written, just by counting its words? To the softmax
# factor this is an ordinary regression. The feature is the date, each word
# is a class, and a speech is one row of counts. The only novelty is that
# there are thousands of classes.
#
# Here is the model at work on three presidents whom it has never heard.
# Each hill is its belief about the year, and the line is the truth. Move
# the slider to let it read more of each speech.

# %% tags=["parameters"]
vocabulary_size = 5000
degrees = [1, 2, 3, 5, 8]  # to try, for the polynomials in the date
seed = 0

# %% tags=["imports"]
import warnings

import numpy as np
import pandas as pd
import plotnine as p9
import torch
from sklearn.feature_extraction.text import (
    CountVectorizer,
    TfidfTransformer,
)
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.neighbors import KNeighborsRegressor

from niceneuron.datasets import load_sotu, strip_transcript_notes
from niceneuron.notebook import claim, say, show, slider, table
from niceneuron.plot import COLOURS
from niceneuron.softmax import (
    ApproximationWarning,
    OverdispersionWarning,
    SoftmaxRegression,
)

torch.set_default_dtype(torch.float64)
# We start with the plain multinomial on purpose, and heed these later.
warnings.simplefilter("ignore", OverdispersionWarning)
warnings.simplefilter("ignore", ApproximationWarning)

# %% tags=["hide-input"]
speeches = load_sotu().query("is_sotu").sort_values(["year", "fileid"])
year = speeches["year"].to_numpy()
president, _ = pd.factorize(speeches["president_full"])  # 0, 1, 2, ...
counter = CountVectorizer(token_pattern=r"[a-z]+(?:'[a-z]+)?")
counts = counter.fit_transform(speeches["text"].map(strip_transcript_notes))
commonest = np.argsort(-counts.sum(0).A1, kind="stable")[:vocabulary_size]
words = counter.get_feature_names_out()[commonest]
counts = counts[:, commonest].toarray()
common = counts[:, :1000]
years = np.arange(1790, 2027)
BLUE, GREY = COLOURS["corrected"], "#999999"

# A preview of the model that this chapter builds.
three = np.searchsorted(year, [1862, 1942, 1985])
heard = ~np.isin(president, president[three])
basis = np.polynomial.legendre.legvander((years - 1908) / 118, 5)[:, 1:]
preview = SoftmaxRegression.infer_net(2.0, 10.0, symmetric=True)
preview.fit(basis[year[heard] - 1790], common[heard])
scores = torch.tensor(basis @ preview.coef_.T + preview.intercept_)
rng = np.random.default_rng(seed)
read = [rng.permutation(np.arange(len(y)).repeat(y)) for y in common[three]]
names = [f"{year[n]}, {speeches['president'].iloc[n]}" for n in three]


def plot_reading(n):
    hills = []
    for name, said in zip(names, read, strict=True):
        log_p = scores.log_softmax(1)[:, said[:n]].sum(1)
        height = (log_p - log_p.max()).exp().numpy()
        hills.append(pd.DataFrame({"x": years, "y": height, "who": name}))
    truth = pd.DataFrame({"x": year[three], "who": names})
    return (
        p9.ggplot(pd.concat(hills), p9.aes("x", "y"))
        + p9.geom_area(fill=BLUE, alpha=0.6)
        + p9.geom_vline(p9.aes(xintercept="x"), truth, size=0.7)
        + p9.facet_wrap("who", ncol=1)
        + p9.scale_y_continuous(breaks=[])
        + p9.labs(x="Year", y="Belief")
    )


slider(
    {str(n): plot_reading(n) for n in (10, 30, 100, 300, 1000)}
    | {"all": plot_reading(None)},
    label="Words read",
    start="100",
    alt="Beliefs about the year of speeches by Lincoln, Roosevelt and "
    "Reagan. As more words are read, each narrows to a spike that is near "
    "the true year but need not include it.",
    size=(6.4, 3.8),
)

# %% [markdown]
# A hundred words, picked at random, are enough to find the era. But go on
# to the end, and the belief shrinks to a spike, whether or not the truth
# is inside it. We shall build this model, find out how good its guesses
# are, and then deal with its overconfidence.
#
# ## A vocabulary as classes

# %% tags=["remove-input"]
say(
    f"""The [{len(year)} addresses](../reference/bibliography.md#presidency)
run from {year.min()} to {year.max()}. We have removed the transcribers'
notes, such as "[Applause]", which would give away a date for the wrong
reason. The table `counts` has a row for each speech and a column for each
of the {len(words):,} commonest words, from "{words[0]}" to
"{words[-1]}". Where an experiment needs many fits we use `common`, its
first {common.shape[1]:,} columns. Each row has its `year` and the number of
its `president`, and `years` lists every year that we might guess."""
)

# %% [markdown]
# A straight line in the date would let a word's score only rise or fall,
# and many words come and go. So the features are polynomials in the date,
# up to some *degree*. Legendre's are convenient, because they stay between
# $-1$ and $1$ and are nearly uncorrelated. No word deserves to be pinned,
# so we use [the symmetric prior](votes-and-tumours.ipynb#pin-no-class).
# The commonest words are thousands of times likelier than the rarest, so
# the intercepts' prior must be wide. The package's defaults would learn a
# prior and add noise. To take one step at a time, we start from the guide's
# model, `SoftmaxRegression.infer_net`, which does neither.


# %%
def features(year, degree):
    date = np.interp(year, (1790, 2026), (-1, 1))
    return np.polynomial.legendre.legvander(date, degree)[:, 1:]


def fit_words(year, counts, degree, symmetric=True, **options):
    model = SoftmaxRegression.infer_net(
        prior_scale=2, intercept_scale=10, symmetric=symmetric, **options
    )
    return model.fit(features(year, degree), counts)


def log_rates(model, year):
    """Each word's log probability in each year, at the mean weights."""
    X = features(year, model.n_features_in_)
    scores = torch.tensor(X @ model.coef_.T + model.intercept_)
    return scores.log_softmax(1).numpy()


# %% [markdown]
# Why is this affordable? A speech is one row, however long it is. And the
# classes meet in just one place, the sum inside
# [the tilted bound](message-passing.ipynb#the-tilted-bound). We compute
# that sum once for each row, and then every class can work out its own
# message. Ten times as many classes make a sweep ten times the work, and
# not a hundred.
#
# ## Dating a speech
#
# The model gives the probability $\pi_c$ of each word, given a year. Bayes'
# rule turns it round. If all years are equally likely beforehand, then for
# a speech with counts $y$,
#
# $$
# \log P(\text{year} \mid y)
#   = \sum_c y_c \log \pi_c(\text{year}) + \text{const}.
# $$
#
# Each use of a word adds its log probability to the score of each year. For
# all speeches and all years that is one matrix product, and the softmax of
# the result, now over the *years*, is our belief. Our guess is its mean.
#
# To test it, we divide the speeches into five folds, and date each fold
# with a model fitted to the other four.


# %%
def date_scores(fold, degree):
    """Each speech's score for each year, with its fold held out."""
    scores, fitted = np.zeros((len(year), len(years))), []
    for k in range(5):
        out = fold == k
        model = fit_words(year[~out], common[~out], degree)
        fitted.append(log_rates(model, years))  # year, word
        scores[out] = common[out] @ fitted[k].T
    return scores, fitted


def belief(scores):
    return torch.tensor(scores).softmax(1).numpy()


def errors(scores):
    return abs(belief(scores) @ years - year)


# %% [markdown]
# Which speeches go in a fold? The obvious answer is every fifth one. But
# then a president's other speeches stay in the training set, and whoever
# recognises the speaker knows the date to within a few years. We set out to
# learn the language of an era, and the test would measure something else.
# This is *leakage*, and the cure is to hold out whole presidents. We do
# that for several degrees, and keep the one with the smallest error.

# %%
folds = {"Speeches": np.arange(len(year)) % 5, "Presidents": president % 5}

trials = {d: date_scores(folds["Presidents"], d) for d in degrees}
degree = min(trials, key=lambda d: errors(trials[d][0]).mean())
scores, _ = trials[degree]

# %% tags=["hide-input"]
c = np.argmax(words[:1000] == "war")
spoken = pd.DataFrame({"x": year, "y": 1000 * common[:, c] / common.sum(1)})


def plot_degree(scores, fitted):
    rates = [1000 * np.exp(each[:, c]) for each in fitted]
    curves = pd.DataFrame(np.transpose(rates)).assign(x=years)
    return (
        p9.ggplot(spoken, p9.aes("x", "y"))
        + p9.geom_point(size=1.3, colour=GREY, stroke=0)
        + p9.geom_line(
            p9.aes(y="value", group="variable"),
            curves.melt("x"),
            colour=BLUE,
            size=0.7,
        )
        + p9.coord_cartesian(ylim=(0, spoken["y"].quantile(0.98)))
        + p9.labs(
            x="Year",
            y=f'"{words[c]}" in 1000 words',
            title=f"Dates are out by {errors(scores).mean():.1f} years",
        )
    )


slider(
    {str(d): plot_degree(*trial) for d, trial in trials.items()},
    label="Degree",
    start=str(degree),
    alt="The rate of one word in each speech, under the curves of five "
    "folds. At low degrees the curves agree and are nearly straight. At "
    "high degrees they bend more, and disagree.",
    size=(6.4, 3.4),
)

# %% tags=["remove-input"]
claim(
    min(degrees) < degree < max(degrees),
    "The best degree is neither the lowest nor the highest that we tried.",
)
say(
    f"""The dots are one word's rate in each speech (the highest few are off
the top), and the curves are the five folds' fits. At a low degree they
agree, but miss real changes. At a high one each bends to the presidents
that it happened to hear. The title gives the mean error of the dates, from
all the words together, and it is least at degree {degree}.

Does the choice of folds matter? Here is a rival that is made for
recognising speakers: average the dates of the $k$ most similar speeches. It
gets the whole vocabulary, weighted by *tf-idf* to favour distinctive words,
and whichever $k$ turns out best, as we got the best degree. The table gives
mean errors in years."""
)

# %% tags=["hide-input"]
tfidf = TfidfTransformer(sublinear_tf=True).fit_transform(counts).toarray()


def neighbours(k, fold):
    rival = KNeighborsRegressor(k, weights="distance")
    guess = cross_val_predict(rival, tfidf, year, cv=PredefinedSplit(fold))
    return abs(guess - year)


ours = {
    "Speeches": errors(date_scores(folds["Speeches"], degree)[0]),
    "Presidents": errors(scores),
}
theirs = {
    name: min((neighbours(k, fold) for k in (1, 2, 3, 5, 8)), key=np.mean)
    for name, fold in folds.items()
}
miss = pd.DataFrame(
    {
        "Softmax regression": pd.DataFrame(ours).mean(),
        "Nearest speeches": pd.DataFrame(theirs).mean(),
    }
)
table(miss.rename_axis("Held out"), digits=1)

# %% tags=["remove-input"]
saved = theirs["Presidents"] - ours["Presidents"]
# A president's errors go together, so each president counts once.
by_president = np.bincount(president, saved - saved.mean())
doubt = np.sqrt((by_president**2).sum()) / len(saved)
if claim(
    list(miss.idxmin(axis=1)) == ["Nearest speeches", "Softmax regression"]
    and saved.mean() < 2 * doubt,
    "Holding out presidents reverses the ranking, but not decisively.",
):
    say(
        f"""The ranking reverses. With the speaker leaked, the neighbours
win easily. With a new speaker, the smooth curves are ahead by
{saved.mean():.1f} years. The standard error of that difference is
{doubt:.1f}, so call it a draw. The wrong folds would have promised us
{miss.iloc[0, 1]:.0f} years from a method that delivers
{miss.iloc[1, 1]:.1f}."""
    )

# %% [markdown]
# ## How many facts are there in a speech?
#
# The guesses are good, but the spikes were too sure of them. Are the error
# bars on the words' curves too narrow as well? We can find out without
# knowing the true curves. Split the data into two halves by tossing coins,
# and fit both. If the posterior standard deviations (sds) are right, the
# two estimates of a coefficient should differ by about as much as they
# say. That is, over many coefficients and splits,
#
# $$
# \frac{\text{mean}_1 - \text{mean}_2}
#   {\sqrt{\text{sd}_1^2 + \text{sd}_2^2}}
# $$
#
# should have a standard deviation, or *spread*, of one. A spread of two
# means that the error bars should be twice as wide. The fault could lie in
# the inference or in the model. To tell which, we toss a coin for each use
# of a word, then for each speech, and then for each president.

# %%
small = counts[:, :100]  # so that we can afford many splits


def split(unit, rng):
    if unit == "word":
        return rng.binomial(small, 0.5)
    coins = rng.integers(2, size=(len(small), 1))
    return small * (coins if unit == "speech" else coins[president])


def spread(unit, fit=fit_words, **options):
    rng, gaps = np.random.default_rng(seed), []
    for _ in range(8):
        half = split(unit, rng)
        a = fit(year, half, degree, **options)
        b = fit(year, small - half, degree, **options)
        sd = np.hypot(a.coef_sd_, b.coef_sd_)
        free = sd > 0  # all but a pinned class
        gaps.append((a.coef_ - b.coef_)[free] / sd[free])
    return np.std(gaps)


# %% [markdown]
# ### The inference
#
# Tossing a coin for each word makes the halves differ just as the
# multinomial says they should, whatever speeches are really like. So this
# split tests the inference alone.
#
# A test is worth something only if a wrong answer fails it, and we have a
# wrong answer to hand:
# [mean field](error-bars.ipynb#why-mean-field-is-too-narrow), which ignores
# the doubt that the classes share. To give it plenty to ignore, we pin
# the last and rarest of the hundred words, whose uncertainty then enters
# every coefficient.

# %%
inference = {
    kind: spread("word", symmetric=False, covariance=kind)
    for kind in ("mean-field", "corrected")
}

# %% tags=["remove-input"]
sound = claim(
    inference["mean-field"] > 1.5 and abs(inference["corrected"] - 1) < 0.2,
    "Split by word, the corrected sds pass and mean field's fail.",
)
say(
    f"""Mean field has a spread of {inference["mean-field"]:.1f}, and the
corrected posterior, which we have been using, has one of
{inference["corrected"]:.1f}."""
    + sound * " So the test can tell, and our inference passes it."
)

# %% [markdown]
# ### The model
#
# The multinomial counts a speech of ten thousand words as ten thousand
# separate facts. But a president who mentions Mexico once will mention it
# again. This is the overdispersion of
# [the last chapter](real-counts.ipynb), and we know its cure: noise on
# each row's scores.
#
# That noise is drawn afresh for each speech, though, and a president brings
# the same habits to all of theirs. If the noise belongs to the speaker, so
# should the row. We can add up each president's speeches, and date the
# total at their average year.


# %%
def fit_speeches(year, counts, degree):
    return fit_words(year, counts, degree, overdispersion=True)


def fit_presidents(year, counts, degree, **options):
    dates = pd.Series(year).groupby(president).mean().to_numpy()
    totals = pd.DataFrame(counts).groupby(president).sum().to_numpy()
    return fit_words(dates, totals, degree, overdispersion=True, **options)


# %% tags=["hide-input"]
MODELS = {
    "No noise": fit_words,
    "Noise for each speech": fit_speeches,
    "Noise for each president": fit_presidents,
}
spreads = pd.DataFrame(
    {
        f"Split by {unit}": [spread(unit, fit) for fit in MODELS.values()]
        for unit in ("speech", "president")
    },
    index=pd.Index(MODELS, name="Spread"),
)
table(spreads, digits=1)

# %% tags=["remove-input"]
(plain, plain_new), (noisy, noisy_new), (_, pooled_new) = spreads.to_numpy()
if claim(
    min(plain, noisy_new) > 1.4
    and max(abs(noisy - 1), abs(pooled_new - 1)) < 0.2,
    "Noise mends the split by its own unit, and not by a larger one.",
):
    say(
        f"""Without noise the error bars fail both tests. Noise for each
speech passes the first, so its error bars allow for these presidents having
made other speeches. But had the country elected other presidents, they
would still be {noisy_new:.1f} times too narrow. Only the last model allows
for that. For a claim about the language of an era, our sample is not
{counts.sum() / 1e6:.1f} million words, or {len(year)} speeches. It is
{president.max() + 1} people."""
    )

# %% [markdown]
# ## Words that rose and fell
#
# Now we can fit the whole vocabulary, and draw a word's curve with an error
# band that we have reason to believe. One doubt is left, because we tested
# only the commonest words. A rarer one may go unused for a century, which
# [skews its posterior](error-bars.ipynb#when-the-posterior-is-skewed) and
# leaves the Gaussian too narrow. `fit` has been warning of that, but the
# dates used only its means. A band needs its width too, so we pass the
# package's default, `inference="auto"`, which here widens the Gaussian.

# %%
model = fit_presidents(year, counts, degree, inference="auto")

# %% tags=["remove-input"]
claim(model.converged_, "The fit to the whole vocabulary converged.")
claim(model.inference_ == "cautious", "That fit widened its Gaussian.")
weights = model.coef_.size + len(words)
say(
    f"""That is {weights:,} weights and {len(words):,} noise levels. Among
the 500 commonest words, we pick the two whose probability rose by the
largest factor between 1820 and 2000, and the two whose probability fell by
the largest. For a band, we compute a word's curve from each posterior draw,
and keep the middle 95%. Noise of variance $\\psi$ on a score $g$ multiplies
the average of $e^g$ by $e^{{\\psi / 2}}$, so we add $\\psi / 2$ to get the
average rate."""
)

# %%
early, late = log_rates(model, [1820, 2000])[:, :500]
movers = np.argsort(late - early)[[-1, -2, 0, 1]]
dates = np.linspace(1790, 2026, 60)


def bands(model):
    X, curves = features(dates, degree), []
    noise = getattr(model, "noise_sd_", 0)
    for coef, intercept in zip(*model.sample(200, seed), strict=True):
        scores = torch.tensor(X @ coef.T + intercept + noise**2 / 2)
        curves.append(scores.softmax(1)[:, movers].tolist())
    return np.quantile(curves, [0.025, 0.975], axis=0)


# %% tags=["hide-input"]
def per_thousand(year, **rates):
    frames = (
        pd.DataFrame(
            {k: 1000 * rate[:, i] for k, rate in rates.items()}
        ).assign(year=year, word=words[c])
        for i, c in enumerate(movers)
    )
    word = pd.CategoricalDtype(pd.unique(words[movers]))
    return pd.concat(frames).astype({"word": word})


# For comparison: no noise, and the other words lumped into one class.
lumped = np.c_[counts[:, :500], counts[:, 500:].sum(1)]
both = {
    "Noise for each president": bands(model),
    "No noise": bands(fit_words(year, lumped, degree)),
}
ribbons = pd.concat(
    per_thousand(dates, lower=lower, upper=upper).assign(model=name)
    for name, (lower, upper) in both.items()
).astype({"model": pd.CategoricalDtype(list(both))})
seen = per_thousand(year, rate=counts[:, movers] / counts.sum(1)[:, None])
top = seen.groupby("word", observed=True)["rate"].max()
ribbons["upper"] = ribbons["upper"].clip(upper=top[ribbons["word"]].values)
show(
    p9.ggplot(ribbons, p9.aes("year"))
    + p9.geom_point(p9.aes(y="rate"), seen, size=1, colour=GREY, stroke=0)
    + p9.geom_ribbon(
        p9.aes(ymin="lower", ymax="upper", fill="model", alpha="model")
    )
    + p9.facet_wrap("word", scales="free_y")
    + p9.scale_fill_manual([COLOURS["overdispersed"], BLUE], name=" ")
    + p9.scale_alpha_manual([0.35, 0.85], name=" ")
    + p9.scale_x_continuous(breaks=[1800, 1900, 2000])
    + p9.labs(x="Year", y="Uses in 1000 words"),
    alt="The rates of two rising and two falling words, with a dot for "
    "each speech. Bands without noise are thin. With noise for each "
    "president they are several times as wide, most of all at the ends.",
    size=(6.4, 4.8),
)

# %% tags=["remove-input"]
wide, thin = ((high - low).mean(0) for low, high in both.values())
claim(
    (wide > 1.5 * thin).all() and wide[:2].min() > wide[2:].max(),
    "Noise widens all four bands, and the rising words' are the widest.",
)
say(
    """Without noise, the bands claim to know each curve in detail. With it,
we can be sure of little more than the rise or the fall. The doubt is
greatest for the new words, whose rates rest on the last few speakers: their
bands run off the top, and we have cut them at the highest dot. A band is
for the era's average rate, so single speeches still scatter outside it."""
)

# %% [markdown]
# ## Tempering the dates
#
# The spikes at the top of the page have the same cause. Bayes' rule added
# up thousands of words as independent evidence, when they share one
# speaker and a few subjects. The first slider suggests a repair, since the
# belief looked reasonable while it had read only a little. So let us use
# every word, but scale the years' scores down until the whole speech is
# `worth` only a few words. This is called *tempering*. We choose the worth
# that makes the true years most probable for half of the presidents, and
# test it on the rest.

# %%
per_word = scores / common.sum(1, keepdims=True)
is_true = years == year[:, None]
tuning = president % 2 == 0


def log_loss(worth):
    log_belief = torch.tensor(worth * per_word).log_softmax(1).numpy()
    return -log_belief[is_true][tuning].mean()


worth = min([10, 20, 50, 100, 200, 500, 1000], key=log_loss)


# %% tags=["hide-input"]
def intervals(scores):
    below = belief(scores)[~tuning].cumsum(1)
    first, last = (years[(below > p).argmax(1)] for p in (0.025, 0.975))
    inside = (first <= year[~tuning]) & (year[~tuning] <= last)
    return np.mean(last - first + 1), 100 * inside.mean()


dated = pd.DataFrame(
    [intervals(scores), intervals(worth * per_word)],
    pd.Index(
        ["All its words", f"{worth} words"], name="A speech counts as"
    ),
    ["95% interval's width (years)", "Holds the true year (%)"],
)
table(dated, digits=0)

# %% tags=["remove-input"]
raw, tempered = dated.iloc[:, 1]
if claim(
    raw < 50 and tempered > 88,
    "Only the tempered intervals hold the year.",
):
    say(
        f"""A typical speech has {np.median(common.sum(1)):,.0f} of these
words, and we count it as {worth}. The intervals, which mostly missed the
true year, now hold it for {tempered:.0f}% of the speeches. But they are
{dated.iloc[1, 0]:.0f} years wide, far more than most guesses need. Log loss
punishes a confident miss severely, and one discount has to serve the
hardest speeches as well as the easy ones.

Tempering tells us how much to discount, but not why words arrive together.
For that we need [a model of their
subjects](../beyond/correlated-topics.ipynb)."""
    )

# %% [markdown]
# ## Summary

# %% tags=["remove-input", "headline"]
versus = "about level with" if abs(saved.mean()) < 2 * doubt else "against"
say(
    f"""Softmax regression fits {len(words):,} words as classes. From the
commonest {common.shape[1]:,} it dates an unseen president's speech with a
mean error of {miss.iloc[1, 0]:.1f} years, {versus} nearest neighbours'
{miss.iloc[1, 1]:.1f}. Honest error bars need noise for each speaker."""
)

# %% [markdown]
# - A vocabulary is just a large set of classes, and Bayes' rule turns a
#   model of words given a date into a way of dating texts.
# - Hold out whatever will be new when the model is used. Here that is the
#   speaker.
# - To test error bars, fit two halves of the data. Split by speaker here
#   too, and give each speaker their own noise.
#
# ## Exercises
#
# ### Exercise 1
#
# We pinned a rare word so that the test of the inference could fail. Pin
# "the" instead, with `reference=0`, and look at mean field's spread. What
# would you have concluded?

# %% tags=["solution"]
easy = spread("word", symmetric=False, reference=0, covariance="mean-field")
if claim(
    easy < 1.35 < inference["mean-field"],
    "With 'the' pinned, mean field nearly passes.",
):
    say(
        f"""The spread is only {easy:.1f}, and mean field looks nearly
sound. Its main fault is to ignore doubt about the pinned word, and about
"the" there is hardly any. A check vouches only for what it looks at."""
    )

# %% [markdown]
# ### Exercise 2
#
# Which words depend most on the speaker, once the era is allowed for, and
# which least? Guess, and then ask `model.noise_sd_` about the 500
# commonest.

# %% tags=["solution"]
noise = pd.Series(model.noise_sd_[:500], words[:500])
most, least = (
    ", ".join(f"*{word}*" for word in each.index)
    for each in (noise.nlargest(6), noise.nsmallest(6))
)
say(
    f"""The noisiest are {most}. The steadiest are {least}. A noise sd of
{noise.max():.1f} means that a president easily uses a word
{np.exp(noise.max()):.0f} times as often as their era would suggest. One
noise level for all words could not describe both lists."""
)

# %% [markdown]
# ### Exercise 3
#
# Build a model of style. Some addresses were spoken, and others sent in
# writing: `speeches["sotu_type"]` says which. Add that as a feature, with
# noise for each speech, and find which of the 300 commonest words mark a
# spoken address *within* an era.

# %% tags=["solution"]
aloud = (speeches["sotu_type"] == "spoken").to_numpy()
X = np.c_[features(year, degree), aloud]
style = SoftmaxRegression.infer_net(2, 10, overdispersion=True)
style.fit(X, counts[:, :300])
z = pd.Series(style.coef_[:, -1] / style.coef_sd_[:, -1], words[:300])
more, fewer = (
    ", ".join(f"*{word}*" for word in each.index)
    for each in (z.nlargest(6), z.nsmallest(6))
)
claim(
    pd.Series(aloud).groupby(president).nunique().median() == 1,
    "Most presidents either always spoke or always wrote.",
)
say(
    f"""The polynomials hold the era still, and the last coefficient is the
effect of speaking. Ranked by mean over sd, speaking brings more of {more},
and less of {fewer}. Most presidents kept to one form, so these sds are too
narrow for the reason that we have seen: trust the top of the list, and not
a count of discoveries."""
)

# %% [markdown]
# ## Further reading
#
# [Infer.NET's guide](../reference/bibliography.md#infernet) suggests words
# against dates as the case where the softmax factor beats its relative, the
# Bayes point machine. [The appendix](../appendix/bayes-point-machine.ipynb)
# builds that machine, and compares the two as the classes multiply.
