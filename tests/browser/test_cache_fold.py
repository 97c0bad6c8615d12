"""The cache fold on the page."""

from itertools import chain, pairwise

import pytest
from playwright.sync_api import expect

import wordfold
from browser import visitor
from browser.served import Served
from browser.visitor import number_box, set_number, status, wait_for_plot

PROMPT = "The quick brown fox jumps over the lazy dog, and then it sleeps under the old tree."


def fold_the_cache(page, compression):
    visitor.type_prompt(page, PROMPT)
    visitor.choose(page, "fold", "cache")
    expect(page.locator("#wf-compression")).to_be_hidden()
    expect(number_box(page, "cache_compression")).to_have_value("4")
    set_number(page, "cache_compression", compression)
    visitor.run(page)


def show_scores(page):
    visitor.more(page, "heatmap").check("#wf-show-scores")


def test_it_runs_is_mended_and_travels_in_links_and_files(page, core):
    fold_the_cache(page, 8)
    result = visitor.saved(page)
    assert result["cache"] == core.groups(PROMPT, result["settings"]).result()["cache"]
    expect(page.locator("#wf-headline")).to_contain_text("It kept 12% of its memory")
    page.click("#wf-ask-why")
    expect(page.locator("#wf-culprits")).to_contain_text("Layer")
    page.click("#wf-mend")
    expect(page.locator("#wf-headline")).to_contain_text("same answer")
    link = visitor.link(page)

    visitor.choose(page, "fold", "input")
    expect(page.locator("#wf-model")).to_contain_text("input fold")
    expect(page.locator("#wf-changed")).not_to_contain_text("Mended cache")
    page.reload()
    visitor.wait_for_page(page)
    visitor.choose(page, "fold", "cache")
    expect(page.locator("#wf-changed")).to_contain_text("Mended cache")
    expect(page.locator("#wf-headline")).to_contain_text("same answer")

    set_number(page, "cache_compression", 6)
    expect(page.locator("#wf-changed")).not_to_contain_text("Mended cache")
    visitor.choose(page, "fold", "input")
    expect(number_box(page, "compression")).to_have_value("1.25")
    visitor.follow(page, link)
    expect(page.locator("#wf-changed")).to_contain_text("Mended cache")
    expect(number_box(page, "cache_compression")).to_have_value("8")
    expect(status(page)).to_contain_text("Done in")
    visitor.reopen(page, result)
    expect(page.locator("#wf-ledger")).to_contain_text("the whole prompt is read")


def test_a_cell_of_the_map_shows_that_heads_groups_scores_and_attention(
    page, core, visit, tmp_path
):
    fold_the_cache(page, 2)
    visitor.more(page, "groups").check("#wf-show-template")
    visitor.unfold(page, "heads")
    show_scores(page)
    result = visitor.saved(page)
    layers, tokens = result["cache"]["groups"], len(result["tokens"])
    wait_for_plot(page, "heads", f"plot.data[0].z[1][0] === {len(layers[0][1]) / tokens}")
    cells = page.locator("#wf-heads-plot .nsewdrag")
    for x, layer in ((cells.bounding_box()["width"] - 3, len(layers) - 1), (3, 0)):
        cells.click(position={"x": x, "y": 3})
        expect(page.locator("#wf-heads-says")).to_contain_text(f"layer {layer}, head 0")
    page.press("#wf-heads-plot", "ArrowDown")
    expect(page.locator("#wf-heads-says")).to_contain_text("layer 0, head 1")
    sizes = "all => all.map((group) => group.querySelectorAll('.wf-token').length)"
    assert page.locator(".wf-group").evaluate_all(sizes) == layers[0][1]
    weight = core.attention(PROMPT, result["settings"], 0, 1).result()["weights"][-1][-1]
    wait_for_plot(page, "heatmap", f"Math.abs(plot.data[0].z.at(-1).at(-1) - {weight}) < 1e-4")
    bars = visitor.plot(page, "heatmap", "plot.data.filter((trace) => trace.type === 'bar')")
    assert len(bars[0]["x"]) == tokens - len(layers[0][1]) and max(bars[0]["y"], default=0) <= 1
    alone = sum(sizes[-1] == 1 for heads in layers for sizes in heads)
    last = page.locator(".wf-token").last
    expect(last).to_have_attribute(
        "title", f"{alone} of {2 * len(layers)} key-value heads keep this whole"
    )

    (tmp_path / "page.html").write_bytes(visitor.download(page, "Offline page"))
    offline = visit((tmp_path / "page.html").as_uri(), offline=True)
    expect(offline.locator("#wf-cell")).to_contain_text("In layer 0, head 1. Point")
    offline.press("#wf-heads-plot", "ArrowRight")
    expect(offline.locator("#wf-cell")).to_contain_text("In layer 1, head 1, in blocks of 4")


def test_its_sweep_has_the_controls(page):
    fold_the_cache(page, 4)
    visitor.sweep(page)
    names = visitor.plot(page, "sweep", "plot.data.map((line) => line.name)")
    controls = ["at random", "dropping tokens", "by SnapKV", "by Ada-KV"]
    assert names == ["by the learned rule", *controls]


def test_a_rule_that_evicts_is_offered_for_the_cache_alone_and_has_no_merge(page):
    visitor.type_prompt(page, PROMPT)
    expect(visitor.control(page, "rule").locator("input[value='ada-snapkv']")).to_be_hidden()
    visitor.choose(page, "fold", "cache")
    visitor.choose(page, "rule", "ada-snapkv")
    expect(page.locator("#wf-model")).to_contain_text("cache fold · tokens dropped")
    expect(page.locator("#wf-merge")).to_be_hidden()


def test_a_registered_rule_is_offered_run_and_swept(own_methods, served, visit):
    @wordfold.register_cache_rule("key-norm", "keeps the <b>shortest</b> keys </script>")
    def key_norm(heads):
        return -heads.keys.norm(dim=-1)

    own = Served(*served.pool.offered.values())
    try:
        own.pool.load()
        page = visit(own.url)
        option = visitor.control(page, "rule").locator("label:has(input[value='key-norm'])")
        visitor.type_prompt(page, PROMPT)
        expect(option).to_be_hidden()
        visitor.choose(page, "fold", "cache")
        expect(option).to_have_text("key-norm: keeps the <b>shortest</b> keys </script>")
        visitor.choose(page, "rule", "key-norm")
        visitor.run(page)
        assert visitor.saved(page)["chosen_by"].startswith("The rule key-norm chose")
        visitor.sweep(page)
        names = visitor.plot(page, "sweep", "plot.data.map((line) => line.name)")
        assert "by the key-norm rule" in names
        page.close()
    finally:
        own.stop()


def test_pinned_runs_that_drop_tokens_name_their_fold(page):
    visitor.type_prompt(page, PROMPT)
    for fold in ("input", "cache"):
        visitor.choose(page, "fold", fold)
        visitor.choose(page, "merge", "drop")
        visitor.run(page)
        expect(page.locator("#wf-model")).to_contain_text(f"{fold} fold · tokens dropped")
        visitor.more(page, "answers").get_by_role("button", name="Pin this run").click()
    expect(page.locator("#wf-pins tbody tr")).to_contain_text(["input fold", "cache fold"])
    wait_for_plot(page, "pins", "String(plot.data.map(({text}) => text)) === '1: input,2: cache'")


def test_no_bar_under_a_long_heatmap_covers_another(page):
    visitor.open_example(page, "A long text: cache")
    show_scores(page)
    result = visitor.saved(page)
    layer, head = result["cache"]["shown"]
    joined = 1 - len(result["cache"]["groups"][layer][head]) / len(result["tokens"])
    wait_for_plot(page, "heatmap", "plot.layout.xaxis.range[1] > 900")
    edges = """traces => traces.map((trace) => [...trace.querySelectorAll("path")].map((bar) => {
        const { left, right } = bar.getBoundingClientRect();
        return [left, right];
    }))"""
    traces = page.locator("#wf-heatmap-plot .trace.bars").evaluate_all(edges)
    bars = sorted(chain.from_iterable(traces))
    assert all(right <= left + 0.01 for (_, right), (left, _) in pairwise(bars))
    assert len(traces[0]) / len(bars) == pytest.approx(joined, abs=0.05)
