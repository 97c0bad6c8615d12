"""The page gets a working plotly.js, however the installed one is minified."""

import pytest
import tiny
from ensure_browser import browser_path
from plotly.offline import get_plotlyjs

from wordfold.report import export
from wordfold.report import plotly_js as module
from wordfold.report.figures import draw_figures


@pytest.fixture
def script_for(monkeypatch):
    def served(installed):
        monkeypatch.setattr(module, "get_plotlyjs", lambda: installed)
        return module.plotly_js.__wrapped__()

    return served


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (";var ", ";\nvar "),  # no module is found
        ('moduleType:"trace",name:', 'moduleType:"trace", name:'),  # a cut would lose every chart
        ("=>{", " => {"),
    ],
)
def test_another_build_is_sent_whole(old, new, script_for):
    installed = get_plotlyjs().replace(old, new)
    is_whole = script_for(installed) == installed  # pytest would take minutes to compare them
    assert is_whole


def test_the_tested_build_is_cut_to_the_charts_that_are_drawn(script_for):
    script = script_for(get_plotlyjs())
    kept = {kind for kind in ("bar", "heatmap", "sankey") if f'"trace",name:"{kind}"' in script}
    assert kept == {"bar", "heatmap"}


@pytest.mark.slow
def test_the_whole_build_draws_the_same_figures(service, monkeypatch):
    path = browser_path()
    assert path, "There is no Chromium; `make test` installs one."
    monkeypatch.setenv("WORDFOLD_BROWSER", path)
    result = service.compare(tiny.STORY, {"max_new_tokens": 3}).result()
    cut = draw_figures(export._figures_page(result))
    monkeypatch.setattr(export, "plotly_js", get_plotlyjs)
    whole = draw_figures(export._figures_page(result))
    pictures = [name for name in cut if name.endswith(".png")]
    assert pictures and all(whole[name] == cut[name] for name in pictures)
