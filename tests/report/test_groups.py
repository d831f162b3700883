"""Reports on rows that come in groups, and on surveys."""

import base64
import re
import shlex
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from scipy.stats import sem
from sklearn.model_selection import KFold

from niceneuron.__main__ import main
from niceneuron._command.grouping import hints
from niceneuron._command.spelling import flag
from niceneuron.report import Report, _page
from niceneuron.report._findings import findings
from niceneuron.report._groups import groups
from niceneuron.report._record import rows, settings
from niceneuron.softmax import fit_formula


def cells(patients, each, classes=3, slope=0.0):
    """Cells whose type depends on the patient and on x, but not on the coin."""
    rng = np.random.default_rng(0)
    who = np.arange(patients).repeat(each)
    x = rng.normal(size=len(who))
    scores = rng.normal(0, 1.2, (patients, classes))[who]
    scores[:, 0] += slope * x
    kind = (scores + rng.gumbel(size=scores.shape)).argmax(1)
    names = [f"<b>$P{i}$" for i in who]
    return pd.DataFrame({"y": kind, "x": x, "coin": who % 2, "patient id": names})


def test_the_terminal_alone_names_the_group_and_its_cure_works(folder, shown, capsys):
    frame = cells(6, 100)
    frame.loc[0, "patient id"] = None
    frame.to_csv("cells.csv", index=False)

    def run(formula):
        assert main(["report", "cells.csv", formula, "--folds", "2", "-q"]) == 0
        return (folder / "report.html").read_text("utf-8"), capsys.readouterr().err

    page, said = run("y ~ coin")
    assert "When coin is" in page
    assert "assume 600 independent rows" in page
    assert not re.search("patient|Groups", page)
    page, said = run(*shlex.split(said.partition("use the formula")[2]))
    assert not said
    assert "When coin is" not in page
    for words in ["6 independent groups", "no value for patient id", "99 to 100 rows"]:
        assert words in page


def test_columns_that_only_happen_to_fix_a_feature_are_not_groups():
    n = np.arange(120)
    frame = pd.DataFrame(
        {
            "y": n % 7 % 2,
            "region": np.array(list("abcde"))[n % 5],
            "region code": n % 5,
            "region's rainfall": n % 5 + 0.5,
            "foreign": n < 20,
            "nationality": np.where(n < 20, n % 4 + 1, 0),
            "rare": n == 0,
            "pair": (n + 1) // 2,
            "id": n,
            "comment": pd.Series(n // 10).where(n < 50),
            "w": 1 + n % 2,
        }
    )
    for formula, table in [("y ~ region + foreign", "pair"), ("y ~ rare", [])]:
        data = frame.drop(columns=table)
        assert not hints(fit_formula(formula, data), data, flag)
    frame["ward"] = n // 10
    weighted = fit_formula("y ~ foreign", frame, survey_weights="w")
    assert hints(weighted, frame, flag)[0].endswith("pass --clusters ward")


def test_the_scores_are_those_of_a_loop_over_whole_groups(few_draws):
    frame = cells(24, 8, slope=2).rename(columns={"patient id": "g"})
    formulas = "y ~ (1 | g)", "y ~ x + (1 | g)"
    test = Report(fit_formula(formulas[1], frame), frame, folds=2).validation
    who, losses = np.arange(24).repeat(8), np.empty((2, len(frame)))
    for _, held in KFold(2, shuffle=True, random_state=0).split(range(24)):
        out = np.isin(who, held)
        for i, formula in enumerate(formulas):
            fit = fit_formula(formula, frame[~out], inference="vmp", n_draws=256)
            chosen = frame[["y"]].to_numpy()[out] == fit.classes_
            losses[i, out] = -fit.predict_log_proba(frame[out])[chosen]
    np.testing.assert_allclose(test.scores["log loss"], losses.mean(1), atol=1e-4)
    gains = (losses[0] - losses[1]).reshape(24, 8).mean(1)
    assert test.error == pytest.approx(sem(gains), rel=0.01)


@pytest.mark.parametrize(("patients", "standing"), [(2, "tentative"), (8, "firm")])
def test_few_groups_can_show_an_effect_within_them(few_draws, patients, standing):
    frame = cells(patients, 100, slope=3)
    report = Report(fit_formula("y ~ x + (1 | `patient id`)", frame), frame, folds=3)
    assert report.verdict.standing == standing
    assert ("too narrow" in str(findings(report))) == (patients == 2)


def test_a_fold_may_be_left_with_only_groups_of_one_row(few_draws):
    frame = pd.DataFrame({"y": list("abbaab"), "g": [0, 0, 1, 2, 3, 4]})
    report = Report(fit_formula("y ~ (1 | g)", frame), frame)
    assert np.isfinite(report.validation.scores).all(axis=None)


def test_clusters_are_numbered_within_strata(report_on, few_draws):
    frame, n = cells(12, 20, slope=2), np.arange(240)
    frame = frame.assign(psu=n // 20 % 2, stratum=pd.Series(n // 40).mask(n == 3))
    report = report_on(frame, "y ~ x", clusters="psu", strata="stratum")
    assert (report.units == np.delete(n // 20, 3)).all()
    text = str([section(report) for section in (findings, rows, settings)])
    for words in ["12 independent clusters", "6 strata", "95% design-based"]:
        assert words in text
    assert "no value for stratum" in text
    assert report.source.command.endswith("--clusters psu --strata stratum --folds 2")
    with pytest.raises(ValueError, match="column 'pus' of clusters"):
        report_on(frame, "y ~ x", clusters="pus")


@pytest.mark.parametrize(
    ("patients", "classes", "panels", "names"), [(6, 2, 1, 6), (70, 7, 3, 0)]
)
def test_the_plot_is_sorted_and_names_only_a_few_groups(
    few_draws, patients, classes, panels, names
):
    frame = cells(patients, 10, classes)
    model = fit_formula("y ~ (1 | `patient id`)", frame)
    plot = groups(Report(model, frame, folds=2))[1].plot
    assert plot.data.groupby("panel", observed=True)["mean"].size().tolist() == (
        [min(patients, 60)] * panels
    )
    for _, panel in plot.data.groupby("panel", observed=True):
        assert panel.sort_values("place")["mean"].is_monotonic_increasing
    drawing = base64.b64decode(_page._svg(plot).partition(",")[2])
    printed = [
        text for text in ElementTree.fromstring(drawing).itertext() if "P" in text
    ]
    assert len(set(printed) & set(frame["patient id"])) == names
    if classes == 2:  # The effects are on the log odds of one class against the other.
        first = model.group_effects().query("`class` == 0").sort_values("mean")
        np.testing.assert_allclose(plot.data["mean"], 2 * first["mean"])
        assert [text for text in printed if "$" in text] == first["group"].tolist()
