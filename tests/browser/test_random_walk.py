"""A seeded walk over the page's actions. After each, nothing misleads and nothing is lost."""

import json
import random
from itertools import pairwise

import pytest
from playwright.sync_api import expect

from browser import visitor
from demo.teaching.examples import PAGE_DEFAULTS
from demo.teaching.site import recorded
from wordfold.compare.batch import sweep_point, sweep_settings
from wordfold.io.results import make_link
from wordfold.schema.settings import Settings

PROMPTS = ("ABCDEFGH", "QRSTUVWXYZ", "KLMNOPKL")
VALUES = {"compression": (1, 1.5, 2), "max_new_tokens": (2, 3, 4), "max_group": (3, 4)}
EXAMPLES = ("too-far", "code", "chinese")  # with these, every control above shows
ACTIONS = (
    *("type", "stutter", "example", "lesson", "link", "upload", "stop", "sweep"),
    *("set", "set", "regroup", "regroup", "run", "run", "run", "settle", "settle", "settle"),
)
ON_SHOW = """() => {
    const text = (id) => document.getElementById(id).textContent;
    const isMarked = (id) => document.getElementById(id).matches(".wf-marked");
    const groups = [...document.querySelectorAll(".wf-group")];
    return {
        status: text("wf-status"),
        groups: isMarked("wf-groups") ? null : groups.map((group) => group.textContent),
        answers: isMarked("wf-answers") ? null : [text("wf-standard"), text("wf-grouped")],
        finished: text("wf-ledger") !== "",
        swept: !isMarked("wf-sweep") && text("wf-sweep-says").includes("On this prompt"),
    };
}"""


class Walk:
    """Keeps its own account of what the visitor has asked for, and holds the page to it."""

    def __init__(self, page, core, draw, release):
        self.page, self.core, self.draw, self.release = page, core, draw, release
        self.examples = [example["result"] for example in recorded()["examples"]]
        self.take(visitor.START["result"])

    def take(self, source):
        self.prompt = source["prompt"]
        self.settings = Settings.parse(source["settings"]).as_json()

    def request(self):
        drawn = {name: self.draw.choice(values) for name, values in VALUES.items()}
        settings = Settings.parse(PAGE_DEFAULTS | drawn).as_json()
        return {"prompt": self.draw.choice(PROMPTS), "settings": settings}

    def type(self):
        prompt = self.draw.choice([each for each in PROMPTS if each != self.prompt])
        visitor.prompt_box(self.page).fill(prompt + "!")  # so that no earlier groups come back
        lenders = [each["settings"] for each in self.examples if each["prompt"] == self.prompt]
        for name, usual in Settings.parse(PAGE_DEFAULTS).as_json().items():
            if name != "document" and any(each[name] == self.settings[name] for each in lenders):
                self.settings[name] = usual
        self.prompt, self.settings["groups"] = prompt + "!", None

    def stutter(self):
        for key in ("Control+End", "Space", "Backspace"):
            visitor.prompt_box(self.page).press(key)

    def set(self):
        name = self.draw.choice(list(VALUES))
        value = self.draw.choice([each for each in VALUES[name] if each != self.settings[name]])
        visitor.set_number(self.page, name, value)
        self.settings |= {name: value} | ({"groups": None} if name == "compression" else {})

    def regroup(self):
        """Merges or splits at the first gap."""
        if self.page.evaluate(ON_SHOW)["groups"] is None:
            return
        sizes = self.page.locator(".wf-group").evaluate_all(
            "all => all.map((group) => group.querySelectorAll('.wf-token').length)"
        )
        edges = {sum(sizes[:i]) for i in range(len(sizes) + 1)} ^ {1}
        sizes = [after - before for before, after in pairwise(sorted(edges))]
        self.page.locator("button.wf-cut").first.click()
        if max(sizes) <= self.settings["max_group"]:
            self.settings["groups"] = sizes

    def run(self):
        self.page.click("#wf-run")

    def stop(self):
        self.page.locator("#wf-stop").dispatch_event("click")  # it shows only while needed

    def sweep(self):
        visitor.unfold(self.page, "sweep")
        self.page.click("#wf-run-sweep")

    def example(self):
        example = self.draw.choice([e for e in recorded()["examples"] if e["name"] in EXAMPLES])
        visitor.open_example(self.page, example["title"])
        expect(visitor.prompt_box(self.page)).to_have_value(example["result"]["prompt"])
        if self.prompt in PROMPTS or self.prompt.endswith("!"):
            self.page.click("#wf-undo")
        else:
            self.take(example["result"])

    def lesson(self):
        self.page.click("#wf-start-lesson")
        for _ in range(self.draw.randrange(len(recorded()["lesson"]) - 1)):
            self.page.press("#wf-lesson-next", "Enter")
        self.page.press("#wf-lesson-leave", "Enter")

    def link(self):
        self.take(self.request())
        visitor.follow(self.page, "#link=" + make_link(self.prompt, self.settings))

    def upload(self):
        self.take(self.request())
        result = self.core.compare(self.prompt, self.settings).result()
        visitor.reopen(self.page, result, f"{self.draw.randrange(10**6)}.json")

    def reload(self):
        self.page.reload()
        visitor.wait_for_page(self.page)

    def settle(self):
        """Lets the server catch up, after which nothing may be left under way."""
        was_slow = not self.release.is_set()
        self.release.set()
        expect(visitor.status(self.page)).not_to_contain_text("…")
        expect(self.page.locator("#wf-run-sweep")).to_have_text("Try five compressions")
        expect(visitor.mark(self.page, "groups")).to_be_hidden()
        if self.page.evaluate(ON_SHOW)["swept"] and self.prompt not in self.recorded_prompts():
            first = sweep_settings(Settings.parse(self.settings), self.core.folding)[0]
            kl = sweep_point(self.core.compare(self.prompt, first).result())["kl"]
            visitor.unfold(self.page, "sweep")
            visitor.wait_for_plot(self.page, "sweep", f"Math.abs(plot.data[0].y[0] - {kl}) < 1e-3")
        if was_slow:
            self.release.clear()

    def recorded_prompts(self):
        return [example["prompt"] for example in self.examples]

    def check_nothing_is_lost(self):
        expect(visitor.prompt_box(self.page)).to_have_value(self.prompt)
        expect(visitor.document_box(self.page)).to_have_value(self.settings["document"])
        for name in VALUES:
            box = self.page.locator(f"#wf-{name} input[type=number]")
            expect(box).to_have_value(f"{self.settings[name]:g}")
        by_hand = self.page.locator("#wf-changed button", has_text="Hand-made groups")
        expect(by_hand).to_have_count(int(bool(self.settings["groups"])))

    def check_nothing_misleads(self):
        # A control's event reaches the state within the frame in which it was fired.
        self.page.evaluate("new Promise((done) => requestAnimationFrame(() => setTimeout(done)))")
        shown = self.page.evaluate(ON_SHOW)
        truths = [self.core.compare(self.prompt, self.settings).result()]
        truths += filter(self.is_recording_of_request, self.examples)
        if shown["groups"] is not None:
            assert shown["groups"] in map(typed_groups, truths), shown
        answers = [[truth[lane]["text"] for lane in ("standard", "grouped")] for truth in truths]
        is_current = shown["finished"] and shown["answers"] is not None
        if is_current:
            assert shown["answers"] in answers, shown
        elif shown["answers"] and any(shown["answers"]):
            assert "Writing…" in shown["status"], shown
        assert is_current or "Done" not in shown["status"], shown

    def is_recording_of_request(self, result):
        unused = {"seed": None}
        return result["prompt"] == self.prompt and (
            Settings.parse(result["settings"]).as_json() | unused == self.settings | unused
        )


def typed_groups(result):
    tokens = result["tokens"]
    return [g["text"] for g in result["groups"] if tokens[g["tokens"][-1]]["role"] == "user"]


@pytest.mark.parametrize(("seed", "slow"), [(1, False), (2, True)])
def test_a_random_walk(page, core, hold, seed, slow):
    release, draw = hold("groups", "run", "sweep"), random.Random(seed)
    if not slow:
        release.set()
    walk = Walk(page, core, draw, release)
    deck = [*ACTIONS, *ACTIONS, "reload"]  # which takes seconds
    steps = ["link", *draw.sample(deck, len(deck)), "settle"]
    for number, action in enumerate(steps):
        print(number, action, walk.prompt, json.dumps(walk.settings["groups"]))
        getattr(walk, action)()
        walk.check_nothing_is_lost()
        walk.check_nothing_misleads()
