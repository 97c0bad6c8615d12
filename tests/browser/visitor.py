"""What a visitor does on the page."""

import json
from urllib.parse import urljoin

from playwright.sync_api import expect

from demo.teaching.site import recorded

PROMPT = "The quick brown fox sleeps under the old tree."
LETTERS = "ABCDEFGHIJ"  # a token each
EXAMPLES = {example["name"]: example for example in recorded()["examples"]}
START = EXAMPLES["too-far"]  # of the shared page; under the input fold, groups can be edited


def wait_for_page(page):
    expect(page.locator("#wf-heatmap-says")).not_to_be_empty()
    expect(page.locator("#wf-top :disabled:not(option)")).to_have_count(0)


def start_over(page):
    page.evaluate(
        """(name) => {
        for (const details of document.querySelectorAll("details")) details.open = false;
        const unpin = () => document.querySelector("[aria-label='Unpin run 1']");
        while (unpin()?.checkVisibility()) unpin().click();
        const examples = document.getElementById("wf-examples");
        examples.value = name;
        examples.dispatchEvent(new Event("change"));
        document.activeElement.blur();
        scrollTo(0, 0);
    }""",
        START["name"],
    )
    page.mouse.move(0, 0)
    expect(prompt_box(page)).to_have_value(START["result"]["prompt"])
    expect(status(page)).to_have_text("A recorded example.")


def open_anew(page, url):
    """As in a new tab, but in a third of the time, since the browser has compiled the scripts."""
    page.goto(urljoin(url, "models"))
    page.evaluate("sessionStorage.clear()")
    page.goto(url)
    wait_for_page(page)


def status(page):
    return page.locator("#wf-status")


def mark(page, card):
    return page.locator(f"#wf-{card} .wf-mark > span")


def prompt_box(page):
    return page.locator("#wf-prompt textarea")


def document_box(page):
    return page.locator("#wf-document textarea")


def type_prompt(page, text):
    """Clears any document, so that the text stands alone. A fresh page gets the input fold."""
    if page.input_value("#wf-examples") == recorded()["examples"][0]["name"]:
        choose(page, "fold", "input")
    document_box(page).fill("")
    prompt_box(page).fill(text)
    page.wait_for_function(
        "text => [...document.querySelectorAll('.wf-group:not(.wf-template)')]"
        ".map(group => group.textContent).join('') === text",
        arg=text,
    )
    expect(mark(page, "groups")).to_be_hidden()


def unfold(page, name):
    page.locator(f"#wf-{name}").evaluate("details => { details.open = true; }")


def control(page, name):
    """Opens More settings, if the control is there and they are closed."""
    if page.locator(f"body:not(:has(#wf-more[open])) #wf-settings #wf-{name}").count():
        page.click("#wf-more summary")
    return page.locator(f"#wf-{name}")


def number_box(page, name):
    return control(page, name).locator("input[type=number]")


def set_number(page, name, value):
    number_box(page, name).fill(str(value))


def choose(page, name, value):
    control(page, name).locator(f"input[value='{value}']").check()


def open_example(page, title):
    if title.startswith("Example: "):
        unfold(page, "branches")
        page.get_by_role("button", name=title, exact=True).click()
    else:
        page.select_option("#wf-examples", label=title)


def more(page, card):
    """Opens what a card keeps one press away, and gives the page back."""
    page.locator(f"#wf-{card} > .wf-more").evaluate("details => { details.open = true; }")
    return page


def chosen(page, name):
    return page.locator(f"#wf-{name} input:checked")


def type_letters(page):
    """Ten groups of one token each."""
    set_number(page, "compression", 1)
    type_prompt(page, LETTERS)


def gap(page, verb, pair):
    return page.get_by_title(f"{verb} “{pair[0]}” and “{pair[1]}”")


def run(page, steps=6):
    set_number(page, "max_new_tokens", steps)
    page.click("#wf-run")
    expect(page.locator("#wf-standard > span")).to_have_count(steps)
    expect(status(page)).to_contain_text("Done in")


def sweep(page):
    unfold(page, "sweep")
    page.click("#wf-run-sweep")
    expect(page.locator("#wf-sweep-says")).to_contain_text("of 5 compressions")
    expect(page.locator("#wf-run-sweep")).to_have_text("Try five compressions")


def chips(page):
    return page.locator(".wf-group").all_text_contents()


def expect_groups(page, texts):
    """`texts` has a bar between any two groups."""
    expect(page.locator(".wf-group")).to_have_text(texts.split("|"))
    expect(mark(page, "groups")).to_be_hidden()


def plot(page, name, expression):
    return page.locator(f"#wf-{name}-plot").evaluate(f"plot => {expression}")


def wait_for_plot(page, name, expression):
    page.wait_for_function(
        f"() => {{ const plot = document.getElementById('wf-{name}-plot');"
        f"return plot.data && !plot.matches('.wf-blank') && ({expression}); }}"
    )


def download(page, name):
    unfold(page, "share")
    with page.expect_download() as started:
        page.get_by_role("button", name=name).click()
    return started.value.path().read_bytes()


def figure(page, name):
    """Downloads a figure, such as `groups.svg`, by the button that stands on it."""
    stem, _, kind = name.partition(".")
    place = page.locator(f"[data-figure={stem}]")
    place.evaluate("""(node) => {
        for (; node; node = node.parentElement) if (node.matches("details")) node.open = true;
    }""")
    place.locator("summary").click()
    with page.expect_download() as started:
        place.get_by_role("button", name=kind.upper()).click()
    assert started.value.suggested_filename == f"wordfold-{name}"
    return started.value.path().read_bytes()


def saved(page):
    return json.loads(download(page, "Result as JSON"))


def link(page):
    unfold(page, "share")
    page.click("#wf-make-link")
    expect(page.locator("#wf-link")).to_be_visible()
    return page.input_value("#wf-link")


def follow(page, url):
    page.evaluate("url => { location.hash = new URL(url, location).hash; }", url)
    page.wait_for_function("!location.hash")


def upload(page, field, name, content):
    unfold(page, "files")
    page.set_input_files(f"#wf-{field}", {"name": name, "mimeType": "", "buffer": content})


def reopen(page, result, name="r.json"):
    upload(page, "open", name, json.dumps(result).encode())
    expect(status(page)).to_contain_text(f"Reopened from {name}")
