"""A fitted model of a table, as a notebook shows it."""

from html.parser import HTMLParser

import pytest
from sklearn import config_context

import boxkernel
from boxkernel.cli import main
from tests.forms import plants

pytestmark = [
    pytest.mark.usefixtures("few_steps"),
    pytest.mark.filterwarnings("ignore::boxkernel.TableWarning"),
]
HOSTILE = "<script>alert(1)</script>"


def texts_of(model):
    """The pieces of text that a browser would show, and the names of the tags."""
    parser, texts, tags = HTMLParser(), [], set()
    parser.handle_data = texts.append
    parser.handle_starttag = lambda tag, attributes: tags.add(tag)
    parser.feed(model._repr_mimebundle_()["text/html"])
    return [text for text in texts if text.strip()], tags


def fitted(kind, target="kind"):
    table = plants(60).assign(same=1).rename(columns={"soil": HOSTILE})
    table["kind"] += HOSTILE
    return kind().fit(table.drop(columns=target), table[target])


@pytest.mark.parametrize(
    ("kind", "target"),
    [(boxkernel.AutoKernelClassifier, "kind"), (boxkernel.AutoKernelRegressor, "seeds")],
)
def test_a_blend_shows_its_columns_and_members_as_text(kind, target):
    model = fitted(kind, target)
    texts, tags = texts_of(model)
    assert {"height", "number", HOSTILE, "same", "constant", *model.members_} <= set(texts)
    heaviest = model.feature_importances_.argmax()
    first_row = texts[texts.index("importance") + 1 :]
    assert first_row[0] == model.feature_names_in_[heaviest]
    assert first_row[2] == f"{model.feature_importances_[heaviest]:.0%}"
    assert "script" not in tags
    assert model.columns_["height"] == "number" and "same" not in model.columns_
    assert "blend_" not in "".join(texts)


def test_the_box_machine_shows_what_it_chose():
    model = fitted(boxkernel.AutoBoxClassifier)
    about = texts_of(model)[0][1]
    assert f"keeps {len(model.support_)} training rows" in about
    assert f"the margin {model.margin_:g}" in about


@pytest.mark.parametrize("machine", ["auto", "box"])
def test_a_model_from_the_command_line_shows_its_columns(machine, tmp_path):
    plants(60).to_csv(data := tmp_path / "plants.csv", index=False)
    options = ["--target", "kind", "--model", machine, "-o", str(tmp_path / "model")]
    assert main(["fit", str(data), *options]) == 0
    assert {"height", "seeds", "soil"} <= set(texts_of(boxkernel.load(tmp_path / "model"))[0])


def test_an_unfitted_model_keeps_the_usual_diagram_and_text_can_be_asked_for():
    assert "sk-container" in boxkernel.AutoKernelRegressor()._repr_html_()
    with config_context(display="text"):
        assert list(fitted(boxkernel.AutoKernelClassifier)._repr_mimebundle_()) == ["text/plain"]
