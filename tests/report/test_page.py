"""The page: what it must hold, what it must not, and awkward tables."""

import base64
import re
from html import unescape
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

from niceneuron.report._curves import probabilities

FORMULA = "party ~ age + region"


def words(report):
    body = report.html().partition("<body>")[2]
    return " ".join(unescape(re.sub("<[^>]*>", " ", body)).split())


def figures(report):
    return [card.blocks[0] for card in probabilities(report)[1].blocks]


def test_labels_stay_text_on_the_page_and_in_its_plots(report_on, survey):
    survey = survey.replace({"None": "茶\x01"}).rename(columns={"age": '"><i>'})
    page = report_on(survey, 'party ~ `"><i>`').html()
    assert "&lt;b&gt;x&lt;/b&gt;" in page
    assert not re.search("<[bi]>", page)
    (drawing,) = re.findall('base64,([^"]*)', page)
    printed = set(ElementTree.fromstring(base64.b64decode(drawing)).itertext())
    assert {"<b>x</b>", "$5-$10", "茶", '"><i>'} <= printed


def test_unused_columns_appear_nowhere(report_on, survey, shown):
    survey["email"] = ["ann@example.org", "Ann@example.org"] * 75
    survey["phone"] = ["555 x0199", *map(str, range(149))]
    survey.loc[0, "region"] = "East"
    report = report_on(survey, FORMULA)
    report.show()
    for text in (report.html(), "\n".join(shown)):
        assert not re.search("email|example|phone|0199", text)
        assert text.count("differ only in") == 1


def test_rows_classes_and_baselines_are_accounted_for(report_on, survey, shown):
    survey.loc[0, ["party", "region"]] = ["Pirate", "island"]
    survey["age"] = survey["age"].mask(survey.index.isin([3, 8]))
    text = words(report_on(survey, FORMULA))
    for label, count in survey.dropna()["party"].value_counts().items():
        assert f"{label} {count} {count / 148:.1%}" in text or count == 1
    assert "148 of the 150 rows" in text
    assert "no value for age 2 4, 9" in text
    assert "The baseline of “region” is “*north*”" in text
    assert "against the class “Pirate”" in text
    assert "Seen fewer than ten times: “Pirate”" in text


def test_an_odds_ratio_is_that_of_the_table(report_on, shown):
    rows = [("a", 0)] * 500 + [("b", 0)] * 500 + [("a", 1)] * 800 + [("b", 1)] * 200
    text = words(report_on(pd.DataFrame(rows, columns=["y", "x"]), "y ~ x"))
    ratio = re.search(r" x 1\.\d+ \([^)]*\) (\S+) \((\S+) to (\S+)\)", text).groups()
    reach = 1.96 * np.sqrt(2 / 500 + 1 / 800 + 1 / 200)
    expected = 4 * np.exp([0, -reach, reach])
    np.testing.assert_allclose(np.array(ratio, float), expected, rtol=0.02)


def test_rings_are_the_observed_shares_of_each_group(report_on, survey, few_draws):
    survey["old"] = survey["age"] > 50
    plot = figures(report_on(survey, "party ~ old * region"))[0].plot
    rings = plot.layers[1].geom.data.set_index(["value", "group", "class"])["share"]
    expected = survey.groupby(["old", "region"])["party"].value_counts(normalize=True)
    assert set(plot.data["group"]) == set(survey["region"])
    for (old, region, label), share in expected.items():
        assert rings[str(old), region, label] == pytest.approx(share)


def test_many_classes_are_all_counted_and_saved(report_on, shown):
    n = np.arange(360)
    frame = pd.DataFrame({"y": [f"w{i}" for i in n % 120], "x": n % 7 > 2})
    report = report_on(frame, "y ~ x", save="all.csv")
    text = words(report)
    assert all(f" w{i} 3 0.83%" in text for i in range(120))
    assert "200 of 238 coefficients" in text
    assert "40 of 120 effects" in text
    assert figures(report)[0].plot.data["class"].nunique() == 6
    assert len(pd.read_csv("all.csv")) == 238


@pytest.mark.parametrize(
    ("content", "formula", "expected"),
    [
        (b"y,x\na,1\nb,2\n", "y ~ scale(x)", "Over 2 folds"),
        (b"y\na\nb\na\n", "y ~ 1", "its own baseline"),
        (b"a,b\n3,5\n", "a + b ~ 1", "nothing to hold out"),
        (b"y,x\n0.5,1\n1.5,2\n0.5,90\n", "y ~ C(x // 10)", "so few rows"),
        (b"y,x,g\na,1,k\nb,1,k\na,1,k\n", "y ~ x + g", "only one value"),
        (
            b"y,mean,class\na,1,u\nb,2,u\na,3,v\nb,5,v\n",
            "y ~ mean * `class`",
            "class is",
        ),
    ],
)
def test_tiny_files(report_on, shown, content, formula, expected):
    text = words(report_on(content, formula))
    assert expected in text
    assert not re.search(r"\b(nan|inf)\b", text)


@pytest.mark.parametrize(
    ("content", "formula", "label"),
    [(b"1,2\n3,5\n4,4\n", "`1` + `2` ~ 1", "1"), (b"y,x\n1,0\n2,0\n,0\n", "y ~ 1", 1)],
)
def test_a_reference_typed_as_a_number_finds_its_class(
    report_on, content, formula, label
):
    report = report_on(content, formula, reference=1)
    assert report.reference == label
    assert report.coefficients["class"].astype(str).tolist() == ["2"]
