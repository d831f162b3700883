"""A small survey with awkward labels, and ways to report on it without drawing."""

import matplotlib
import numpy as np
import pandas as pd
import pytest

from niceneuron.notebook import _text
from niceneuron.report import _notebook, _page, analyse
from niceneuron.softmax import SoftmaxRegression


@pytest.fixture
def survey():
    rng = np.random.default_rng(0)
    age = rng.integers(18, 80, 150)
    scores = np.outer(age - 50, [-0.1, 0, 0.1]) + rng.gumbel(size=(150, 3))
    return pd.DataFrame(
        {
            "party": np.array(["<b>x</b>", "$5-$10", "None"])[scores.argmax(1)],
            "age": age,
            "region": rng.choice(["east", "*north*", "west"], 150),
        }
    )


@pytest.fixture
def overdispersed():
    """Forty rows of counts in which only the first class answers to the treatment."""
    rng = np.random.default_rng(0)
    treated = np.arange(40) % 2
    scores = rng.normal(0, 0.5, (40, 6)) + np.outer(treated, [2, 0, 0, 0, 0, 0])
    shares = np.exp(scores) / np.exp(scores).sum(1, keepdims=True)
    counts = pd.DataFrame(rng.multinomial(1000, shares), columns=list("abcdef"))
    return counts.assign(arm=np.where(treated, "drug", "control"))


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """Work in an empty folder, which is also the home folder."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLCONFIGDIR", matplotlib.get_cachedir())
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("USERPROFILE", str(tmp_path))
    return tmp_path


@pytest.fixture
def few_draws(monkeypatch):
    """Make the effects quick, for tests that do not read their digits."""
    sample = SoftmaxRegression.sample
    monkeypatch.setattr(SoftmaxRegression, "sample", lambda self, n: sample(self, 256))


@pytest.fixture
def shown(monkeypatch, few_draws):
    """Collect what a notebook would show as text, and skip the slow drawing."""
    texts = []
    monkeypatch.setattr(
        _text, "display", lambda data, **_: texts.append(data["text/plain"])
    )
    monkeypatch.setattr(_notebook, "show", lambda plot, alt, size: texts.append(alt))
    monkeypatch.setattr(_page, "_svg", lambda plot: "")
    return texts


@pytest.fixture
def report_on(folder):
    def report_on(content, formula, **options):
        if isinstance(content, pd.DataFrame):
            content = content.to_csv(index=False).encode()
        (folder / "data.csv").write_bytes(content)
        return analyse("data.csv", formula, **{"folds": 2, **options})

    return report_on
