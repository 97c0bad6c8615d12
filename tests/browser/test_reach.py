"""Touch and keyboard can do what the mouse can, and a projector shows it all."""

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from browser import visitor
from browser.visitor import expect_groups, gap, wait_for_plot
from demo.teaching.site import recorded

FINGERTIP_PX = 24
SMALLEST_LABEL_PX = 12
FAULTS_IN_CHARTS = """(smallest) => {
    const faults = [];
    for (const chart of document.querySelectorAll(".wf-plot:not(.wf-blank)")) {
        if (!chart.checkVisibility()) continue;
        const frame = chart.getBoundingClientRect();
        if (frame.height > innerHeight) faults.push(`${chart.id} is too tall`);
        for (const label of chart.querySelectorAll("text")) {
            const { left, right, top, bottom, width } = label.getBoundingClientRect();
            const over = Math.max(
                frame.left - left, right - frame.right, frame.top - top, bottom - frame.bottom);
            if (width && over > 2) faults.push(`${label.textContent} is cut off`);
        }
    }
    for (const node of document.querySelectorAll("main *")) {
        const hasText = [...node.childNodes].some((child) => child.nodeValue?.trim());
        const isSmall = parseFloat(getComputedStyle(node).fontSize) < smallest;
        if (hasText && isSmall && node.checkVisibility()) faults.push(node.textContent);
    }
    return faults;
}"""


def assert_accessible(page):
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    found = Axe().run(page, context=".wf").response["violations"]
    serious = [v for v in found if v["impact"] in ("serious", "critical")]
    assert [(v["id"], v["nodes"][0]["html"]) for v in serious] == []


def swipe_up(page, x, y):
    devtools = page.context.new_cdp_session(page)
    for step, kind in enumerate(("touchStart", *["touchMove"] * 4, "touchEnd")):
        points = [] if kind == "touchEnd" else [{"x": x, "y": y - 30 * step}]
        devtools.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})


def places(page):
    corners = "all => all.map((one) => one.getBoundingClientRect()).flatMap(({x, y}) => [x, y])"
    return page.locator(".wf-token").evaluate_all(corners)


def focused(page):
    return page.locator(":focus")


def test_a_finger_on_a_phone(visit):
    page = visit(viewport={"width": 390, "height": 800}, has_touch=True, is_mobile=True)
    token = page.locator("#wf-standard > span").nth(1)
    token.tap()
    expect(page.locator("#wf-looking")).to_contain_text("To write “lighthouse”")
    expect(page.locator("#wf-looking")).to_be_in_viewport()

    cells = page.locator("#wf-heatmap-plot .xy > .nsewdrag")
    cells.scroll_into_view_if_needed()
    box, before = cells.bounding_box(), page.evaluate("scrollY")
    page.touchscreen.tap(box["x"] + 20, box["y"] + 90)
    expect(page.locator("#wf-cell")).to_contain_text("% of its attention to")
    swipe_up(page, box["x"] + 100, box["y"] + 200)
    page.wait_for_function(f"scrollY > {before}")
    expect(page.locator("#wf-unzoom")).to_be_hidden()
    visitor.more(page, "heatmap").tap("#wf-zoom")
    expect(page.locator("#wf-heatmap-says")).to_contain_text("in this part")

    visitor.open_example(page, "A name breaks")
    groups_before = visitor.chips(page)
    for token in page.locator(".wf-merged", has_text="whose").locator(".wf-token").all():
        token.tap()  # looks inside, and splits nothing
        expect(page.locator("#wf-inside table")).to_be_visible()
        page.tap("#wf-close-inside")
    assert visitor.chips(page) == groups_before

    visitor.type_letters(page)
    for verb, groups in (("Merge", "A|BC|D|E|F|G|H|I|J"), ("Split", "A|B|C|D|E|F|G|H|I|J")):
        target = gap(page, verb, "BC").bounding_box()
        assert min(target["width"], target["height"]) >= FINGERTIP_PX
        gap(page, verb, "BC").scroll_into_view_if_needed()
        before = places(page)
        gap(page, verb, "BC").tap(position={"x": 2, "y": 2})
        expect_groups(page, groups)
        assert places(page) == pytest.approx(before, abs=1.5)
    assert_accessible(page)


def test_the_keyboard_walks_cells_and_steps_which_are_announced(page):
    result = visitor.START["result"]
    first = [token["role"] for token in result["tokens"]].index("user")
    page.locator(".wf-group").first.focus()  # whose marker must give way
    page.focus("#wf-heatmap-plot")
    for key in ("ArrowDown", "ArrowDown", "ArrowDown", "ArrowRight"):
        page.keyboard.press(key)
    weight = result["attention"]["weights"][first + 2][first + 1]
    expect(page.locator("#wf-cell[aria-live]")).to_contain_text(
        f"“on” gives {weight:.1%} of its attention to “lighthouse”."
    )
    wait_for_plot(page, "heatmap", f"plot.layout.shapes?.at(-2)?.y0 === {first + 1.5}")
    expect(page.locator("#wf-cell")).to_be_in_viewport()
    for name in ("compression input[type=range]", "fold input", "heatmap-plot"):
        page.locator(f"#wf-{name}").first.focus()
        assert focused(page).evaluate("node => getComputedStyle(node).outlineStyle") == "solid"
    page.keyboard.press("+")
    expect(page.locator("#wf-unzoom")).to_be_visible()
    page.focus("#wf-entropy-plot")
    page.keyboard.press("Home")
    page.keyboard.press("ArrowRight")
    expect(page.locator("#wf-step[aria-live]")).to_contain_text("Token 2,")
    wait_for_plot(page, "entropy", "plot.layout.shapes?.[0]?.x0 === 1.5")
    page.locator("#wf-standard > span").nth(1).focus()
    page.keyboard.press("ArrowRight")
    expect(page.locator("#wf-step")).to_contain_text("Token 3,")
    expect(page.locator("#wf-top-five .wf-chance")).to_have_count(10)


def test_the_focus_is_never_lost(page):
    visitor.type_letters(page)
    page.locator(".wf-group").first.focus()
    page.keyboard.press("ArrowRight")
    page.keyboard.press("Enter")
    expect(focused(page)).to_have_attribute("title", "Split “A” and “B”")
    page.press("#wf-drop-hand", "Enter")
    expect(page.locator("#wf-groups:focus-within")).to_have_count(1)
    visitor.more(page, "heatmap").press("#wf-zoom", "Enter")
    page.press("#wf-unzoom", "Enter")
    expect(page.locator("#wf-heatmap:focus-within")).to_have_count(1)
    visitor.set_number(page, "max_group", 3)
    page.get_by_role("button", name="Reset Largest group").press("Enter")
    expect(page.locator("#wf-story:focus-within")).to_have_count(1)


def test_on_a_projector_no_chart_is_cut_off_and_no_label_is_small(page):
    visitor.open_example(page, "Example: the entropy decoder")
    for name in ("more", "saved", "sweep", "share", "files"):
        visitor.unfold(page, name)
    wait_for_plot(page, "spread", "plot.data[2].x.length")
    assert page.evaluate(FAULTS_IN_CHARTS, SMALLEST_LABEL_PX) == []
    page.click("#wf-start-lesson")
    for step in recorded()["lesson"]:
        page.locator(".wf-option").first.click()
        if step["view"] in ("heatmap", "entropy", "sweep"):
            expect(page.locator(f"#wf-{step['view']}-plot .main-svg").first).to_be_in_viewport(
                ratio=1
            )
        assert page.evaluate(FAULTS_IN_CHARTS, SMALLEST_LABEL_PX) == []
        page.click("#wf-lesson-next")


def test_the_dark_theme_is_accessible_too(page):
    page.click("#wf-theme")
    visitor.open_example(page, "Example: the entropy decoder")
    for name in ("sweep", "share", "files"):
        visitor.unfold(page, name)
    visitor.set_number(page, "max_new_tokens", 3)
    expect(visitor.mark(page, "answers")).to_be_visible()
    assert_accessible(page)
    page.click("#wf-start-lesson")
    page.locator(".wf-option").first.click()
    assert_accessible(page)
    page.click("#wf-theme")
