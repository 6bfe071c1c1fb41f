"""Which language a fit, a model and their results speak."""

import json
import pickle
import re
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from matplotlib.text import Text
from oracles import ROOT

import gradfit
from gradfit.views.plots import PANELS, fonts

FLATS = ROOT / "examples/二手房.csv"
GAPS = {"甲": [1, 2, None, 4, 5, 6], "乙": [2, 4, 6, 8, 11, 12]}
pytestmark = pytest.mark.filterwarnings("ignore::gradfit.DataWarning")


def english_in(text):
    """Words in lower case, but for the names of options and of their values."""
    return set(re.findall(r"\b[a-z]{3,}\b", str(text))) - {"auto", "batch", "standard", "gradfit"}


@pytest.fixture(scope="module")
def chinese():
    return gradfit.fit(FLATS, language="zh")


def test_only_sentences_differ(chinese):
    english = gradfit.fit(FLATS)
    assert english_in(chinese.summary()) == set() != english_in(english.summary())
    untimed = {"notes": None, "seconds": None}
    assert chinese.to_dict() | untimed == english.to_dict() | untimed
    for table in "coefficients", "anova", "drivers", "steps":
        assert getattr(chinese, table)().columns == getattr(english, table)().columns
    assert chinese.score(FLATS).to_dict().keys() == english.score(FLATS).to_dict().keys()


def test_a_model_remembers_its_language_and_speaks_the_other_on_request(chinese, tmp_path):
    chinese.save(tmp_path / "model.json")
    for model in gradfit.load(tmp_path / "model.json"), pickle.loads(pickle.dumps(chinese)):
        assert (model.language, model.notes) == ("zh", chinese.notes)
        assert model.in_language("en").notes == gradfit.fit(FLATS).notes
        assert "Read column" in str(model.summary(language="en"))
        assert model.refit(FLATS).language == "zh"
        assert model.refit(FLATS, language="en").language == "en"


def test_a_model_that_chose_none_follows_its_reader(tmp_path, monkeypatch):
    model = gradfit.fit(FLATS)
    monkeypatch.setenv("GRADFIT_LANGUAGE", "zh")
    assert english_in(model.summary()) == set()
    assert gradfit.fit(FLATS).language == "zh"
    assert "Notes" in str(gradfit.fit(FLATS, language="en").summary())


def test_notes_of_format_1_stay_as_written():
    for path in (ROOT / "tests/saved_models/format_1").glob("*.json"):
        written = json.loads(path.read_bytes())["notes"]
        assert list(gradfit.load(path).in_language("zh").notes) == written


def test_results_that_are_printed_later(chinese):
    assert "均方根误差" in repr(chinese.score(FLATS))
    assert "Root mean square" in repr(chinese.score(FLATS, language="en"))
    assert "影响最大的行" in repr(chinese.diagnose(FLATS))
    assert "Wald 检验" in repr(chinese.test("城区"))
    assert english_in(chinese.drivers()["meaning"]) == set()
    comparison = gradfit.compare(FLATS, learning_rate=[0.5, 5], language="zh")
    assert english_in(comparison) == set()
    assert comparison.table()["outcome"].tolist() == ["converged", "diverged"]


def test_errors_and_warnings(chinese):
    with pytest.warns(gradfit.DataWarning, match="^6 行中有 1 行因含缺失值") as caught:
        gradfit.fit(GAPS, language="zh")
    assert caught[0].filename == __file__
    with pytest.warns(gradfit.DataWarning, match="训练数据中没有的水平"):
        chinese.predict({"面积": [90], "卧室数": [2], "楼龄": [5], "城区": ["城北"]})
    with pytest.raises(gradfit.DivergenceError, match="代价函数"):
        gradfit.fit(FLATS, learning_rate=5, language="zh")
    with pytest.raises(gradfit.DataError, match=r"^learning_rate 必须是正数"):
        gradfit.fit(FLATS, learning_rate=-1, language="zh")
    with pytest.raises(gradfit.DataError, match="置信水平"):
        chinese.conf_int(2)
    with pytest.raises(gradfit.DataError, match="There is no column"):
        chinese.refit(FLATS, target="单价", language="en")


def test_another_language_is_refused(chinese, monkeypatch):
    for call in gradfit.fit, gradfit.compare, chinese.score:
        with pytest.raises(gradfit.DataError, match="language must be en or zh, not 'fr'"):
            call(FLATS, language="fr")
    monkeypatch.setenv("GRADFIT_LANGUAGE", "fr")
    with pytest.raises(gradfit.DataError, match="GRADFIT_LANGUAGE must be en or zh"):
        gradfit.fit(FLATS)


def test_threads_have_their_own_languages():
    both_reading = threading.Barrier(2, timeout=30)

    class Waiting:
        def __array__(self, dtype=None, copy=None):
            both_reading.wait()
            return np.array(GAPS["甲"], float)

    def note(language):
        return gradfit.fit(Waiting(), GAPS["乙"], language=language).notes[0]

    with ThreadPoolExecutor(2) as pool:
        english, chinese = pool.map(note, ["en", "zh"])
    assert english.startswith("Left out 1 of 6 rows")
    assert chinese.startswith("6 行中有 1 行")


def test_an_error_from_a_dask_task():
    import dask.array

    X = dask.array.from_array(np.array([[1], [2], [np.inf], [4]]), chunks=2)
    with pytest.raises(gradfit.DataError, match="第 3 行是无穷大"):
        gradfit.fit(X, np.arange(4.0), language="zh")
    lazy = gradfit.fit([1, 2, 3], [2, 4, 7], language="zh").predict(X)
    with pytest.raises(gradfit.DataError, match="无穷大"):
        lazy.compute()


def test_the_estimator():
    estimator = gradfit.GDRegressor(language="zh")
    with pytest.raises(gradfit.DataError, match="缺失值"):
        estimator.fit([[1], [np.nan], [3]], [1, 2, 4])
    for _ in range(2):  # The second batch waits until the model is asked for.
        estimator.partial_fit(np.array([[1.0], [2], [3]]), np.array([1.0, 2, 4]))
    assert estimator.model_.language == "zh"


def words_of(figure):
    return " ".join(text.get_text() for text in figure.findobj(Text))


@pytest.mark.filterwarnings("error:Glyph")
def test_pictures_and_pages():
    if fonts._families_for(frozenset("梯度"))[1]:
        pytest.skip("No Chinese font is installed.")
    model = gradfit.fit(FLATS, features=["面积"], l2="auto", max_iter=2)
    for kind in PANELS:
        assert english_in(words_of(model.plot(kind, language="zh"))) == set(), kind
    assert model.animate(language="zh").content.startswith(b"GIF")
    comparison = gradfit.compare(FLATS, features=["面积"], learning_rate=[0.5, 5])
    assert english_in(words_of(comparison.plot(language="zh"))) == set()
    for source in model, comparison:
        page = source.report(language="zh").content.decode()
        assert '<html lang="zh-Hans">' in page
        text = re.sub(r"(?s)<(script|style).*?</\1>|<[^>]*>", " ", page)
        assert english_in(text.replace("&lt;", "")) <= {"diagnose", "positive"}


def test_without_a_chinese_font_pictures_are_in_english(monkeypatch):
    monkeypatch.setattr(
        fonts, "_families_for", lambda wanted: (["DejaVu Sans"], wanted - {"²", "·"})
    )
    fonts._advise.cache_clear()
    model = gradfit.fit([1, 2, 3, 4], [2, 4, 7, 8], language="zh")
    with pytest.warns(UserWarning, match="没有汉字"):
        assert "The fit" in words_of(model.plot())
    with pytest.raises(gradfit.DataError, match="这种图形"):
        model.plot("pie")
    fonts._advise.cache_clear()
