import base64
import re
from html import unescape
from pathlib import Path
from xml.etree import ElementTree

import pytest

from tests.cli.tables import loans, sales, visits


class Page:
    def __init__(self, path="r.html"):
        self.source = Path(path).read_text("utf-8")
        self.charts = {
            unescape(title): list(ElementTree.fromstring(base64.b64decode(picture)).itertext())
            for picture, title in re.findall(r'base64,([^"]+)" alt="([^"]+)"', self.source)
        }
        self.text = unescape(re.sub(r"<[^>]*>", " ", self.source.partition("</style>")[2]))
        self.verdict = unescape(re.search(r'class="verdict.*?<p>(.*?)</p>', self.source)[1])

    def chart(self, words):
        (texts,) = [texts for title, texts in self.charts.items() if words in title]
        return texts


@pytest.mark.slow
def test_a_classifiers_report_speaks_plainly(run):
    loans(signal=3).assign(id=range(400)).to_csv("t.csv", index=False)
    line = "evaluate t.csv --model svm -C 2 --max-iter 60 --threshold 0.2 --report r.html --json"
    figures, page = run(line, "--scoring", "roc_auc").json, Page()
    assert f"support vector machine catches {figures['confusion_matrix'][0][0]} of" in page.verdict
    assert f"reaches {figures['auc']:.3f} in AUC" in page.text
    assert page.text.count("area under the ROC curve") == 1
    assert "relies most on “debt”" in page.text
    for words in ("ROC", "precision-recall", "calibration", "steady"):
        assert "constant guess" in page.chart(words)
    assert {"bad", "good"} <= set(page.chart("confusion"))
    assert "Left out as an identifier: 'id'." in page.text and "gap" in page.text
    assert not re.search(r"--\w|\w_\w|\w=\w|\bsvm\b", page.text)


@pytest.mark.slow
def test_a_model_that_has_learnt_nothing_is_called_so(run):
    visits().to_csv("t.csv", index=False)
    run("evaluate t.csv --group patient --report r.html")
    page = Page()
    assert "not clearly better than a constant guess" in page.verdict
    assert "relies most" not in page.text and "same “patient”" in page.text


@pytest.mark.slow
def test_the_verdict_has_the_score_for_new_patients(run):
    visits().to_csv("t.csv", index=False)
    unseen = run("evaluate t.csv --report r.html --json").json["unseen"]
    assert f"For a new one, its accuracy is {unseen['accuracy']:.1%}" in Page().verdict
    assert "verdict doubtful" in Page().source


@pytest.mark.slow
def test_a_regressions_report_has_coverage_and_what_if_curves(run):
    frame = sales(200).drop(columns="rate").assign(kind=["$a^$", "<b>"] * 100)
    frame.assign(y=frame.y + 4 * (frame.kind == "<b>")).to_csv("t.csv", index=False)
    found, page = run("evaluate t.csv --report r.html --json").json["intervals"], Page()
    assert f"These held {found['coverage']:.1%}" in page.text
    assert {"$a^$", "<b>"} <= set(page.chart("What if “kind”"))
    assert "predicted y" in page.chart("What if “size”") and "Mar" in page.chart("What if “sold”")


@pytest.mark.slow
def test_a_comparisons_report_marks_the_baselines(run):
    sales().to_csv("t.csv", index=False)
    figures = run("compare t.csv --no-tune --models ridge,lasso --report r.html --json").json
    page = Page()
    assert f"off by {figures['machines'][0]['rmse']:.4g}" in page.verdict
    assert {"constant guess", "Linear model (baseline)"} <= set(page.chart("side by side"))
    names = [text for text in page.chart("shuffled") if text in ("size", "rate")]
    assert names == ["size", "rate"]
    assert page.chart("residuals")
    for term, meaning in (("RMSE", "root mean squared error"), ("MAE", "mean absolute error")):
        assert f"<dt>{term}</dt>" in page.source and page.text.count(meaning) == 1


@pytest.mark.parametrize(
    "options", ["--target soil --test new.csv", "--target kind --cv 80 --model ridge"]
)
@pytest.mark.slow
def test_more_classes_a_test_file_and_folds_of_one_row(run, options):
    run(f"evaluate train.csv {options} --report r.html")
    page = Page()
    assert page.chart("ROC") and not re.search(r"\bnan\b|\bNone\b", page.text)
