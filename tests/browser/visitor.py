"""What a visitor does on the page."""

from playwright.sync_api import expect


def type_prompt(page, text):
    page.locator("#wf-prompt textarea").fill(text)
    page.wait_for_function(
        "text => [...document.querySelectorAll('.wf-token')]"
        ".map(token => token.textContent).join('') === text",
        arg=text,
    )


def control(page, name):
    if not page.locator(f"#wf-{name}").is_visible():
        page.click("#wf-more summary")
    return page.locator(f"#wf-{name}")


def set_number(page, name, value):
    control(page, name).locator("input[type=number]").fill(str(value))


def choose(page, name, value):
    control(page, name).get_by_label(value, exact=True).check()


def run(page, steps=6):
    set_number(page, "max_new_tokens", steps)
    page.click("#wf-run")
    expect(page.locator("#wf-status")).to_contain_text("Done in")


def chips(page):
    return page.locator(".wf-group").all_text_contents()


def plot(page, name, expression):
    return page.locator(f"#wf-{name}-plot").evaluate(f"plot => {expression}")


def wait_for_plot(page, name, expression):
    page.wait_for_function(
        f"() => {{ const plot = document.getElementById('wf-{name}-plot'); return {expression}; }}"
    )


def download(page, name):
    if not page.get_by_role("button", name=name).is_visible():
        page.click("#wf-share summary")
    with page.expect_download() as started:
        page.get_by_role("button", name=name).click()
    return started.value.path().read_bytes()
