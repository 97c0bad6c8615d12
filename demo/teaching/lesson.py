"""The lesson. Every question's right answer is worked out from a recorded result."""

from statistics import fmean
from typing import Any, NotRequired, TypedDict

from wordfold.schema.result import Answer, ComparisonResult
from wordfold.text.words import Words


class Example(TypedDict):
    name: str
    title: str
    fact: str | None  # that a right answer holds
    result: ComparisonResult
    otherFold: NotRequired[str]  # the name of the same prompt's example with the next fold


Question = dict[str, Any]
BROKEN = "too-far"  # the example that the lesson breaks
_WAYS = {
    "learned": "The learned rule asks a small trained network which pairs are safe to fold, and "
    "never looks at attention.",
    "attention": "The attention rule folds the tokens that attend most to the one before.",
    "random": "The random rule is the control: it folds as many pairs, by chance.",
}
_ATTENTION_WITHOUT_A_SCORER = (
    "The attention rule, with this adapter, goes mostly by a trained estimate of each pair's "
    "risk, and a little by attention. The learned rule is then the same."
)


def build_lesson(examples: list[Example]) -> list[Question]:
    by_name = {example["name"]: example for example in examples}
    steps = (
        ("Tokens", "rare-words", "groups", _tokens),
        ("Attention", "pronoun", "heatmap", _attention),
        ("Groups", "passage", "groups", _groups),
        ("Entropy", "pronoun", "entropy", _entropy),
        ("The trade-off", BROKEN, "answers", _trade_off),
        ("The culprit", BROKEN, "why", _culprit),
        ("Who chooses?", "passage", "sweep", _rules),
        ("The KV cache", BROKEN, "saved", _saving),
        ("Folding the cache", "cache", "heads", _cache),
    )
    return [
        {"title": title, "example": name, "view": view, **ask(by_name[name])}
        for title, name, view, ask in steps
    ]


def names(answer: Answer, fact: str) -> bool:
    return any(Words(answer["text"]).find(fact))


def quoted(text: str) -> str:
    return f"“{text.strip() or text}”".replace("\n", "↵")


def _choices(right: str, *wrong: str) -> Question:
    """In alphabetical order, so that an option's place gives nothing away."""
    options = sorted({right, *wrong})
    return {"options": options, "right": options.index(right)}


def _tokens(example: Example) -> Question:
    result = example["result"]
    words, tokens = len(result["prompt"].split()), result["compression"]["tokens"]
    pieces = " | ".join(t["text"].strip() for t in result["tokens"] if t["role"] == "user")
    return {
        "teach": "A language model doesn't read letters or words. It reads tokens: pieces of text "
        "from a fixed list. A common word is one token; a rare one is built from several.",
        "ask": f"{quoted(result['prompt'])} has {words} words. How many tokens will it make?",
        "options": [f"Fewer than {words}", f"Exactly {words}", f"More than {words}"],
        "right": (tokens > words) + (tokens >= words),
        "reveal": f"It makes {tokens} tokens: {pieces}. Each takes one position in the model, "
        "and every position costs time and memory. (The colours come in step 3.)",
    }


def _attention(example: Example) -> Question:
    tokens, weights = example["result"]["tokens"], example["result"]["attention"]["weights"]
    typed = [i for i, token in enumerate(tokens) if token["role"] == "user"]
    where = {tokens[i]["text"].strip(): i for i in reversed(typed)}
    it = where["it"]
    row = [weight or 0 for weight in weights[it]]
    share = {word: row[where[word]] for word in ("cat", "mouse", "because")}
    best = max(share, key=lambda word: share[word])
    listed = ", ".join(f"{weight:.1%} to {quoted(word)}" for word, weight in share.items())
    others, template = sum(row[typed[0] :]) - sum(share.values()), sum(row[: typed[0]])
    return {
        "look": {
            **{"layer": {"layer": 0, "head": None}, "layerAttention": None},
            **{"templateInHeatmap": True, "zoom": {"rows": [0, it], "columns": [0, it]}},
        },
        "cell": {"row": it, "column": where[best]},
        "teach": "Each token looks back at the tokens before it, and shares out 100% of its "
        "attention among them and itself. The model does this in layer after layer; "
        "here we watch only the first.",
        "ask": "Which of these gets the most attention from “it” in the first layer?",
        **_choices(quoted(best), *map(quoted, share)),
        "reveal": f"In the heatmap's last row, “it” gives {listed}, {others:.1%} to itself and the "
        f"other words, and {template:.1%} to the chat template before the prompt. The first layer "
        "knows only the tokens and their places, not yet the sentence's meaning.",
    }


def _groups(example: Example) -> Question:
    result = example["result"]
    tokens, counts = result["tokens"], result["compression"]
    starts = {group["tokens"][0] for group in result["groups"]}
    texts = [token["text"] if token["role"] == "user" else "" for token in tokens]
    words = [
        i for i in range(1, len(texts) - 1) if (texts[i - 1] + texts[i]).replace(" ", "").isalpha()
    ]
    pairs = {
        i: f"{quoted(texts[i - 1])} + {quoted(texts[i])}"
        for i in words
        if texts[i - 1] and texts[i]
    }
    joined = next(i for i in pairs if i not in starts and {i - 1, i + 1} <= starts)
    folded = {pair for i, pair in pairs.items() if i not in starts}
    apart = sorted(  # the rarest first
        (i for i in pairs if pairs[i] not in folded),
        key=lambda i: -tokens[i]["id"] - tokens[i - 1]["id"],
    )
    return {
        "teach": "To save positions, Wordfold folds some neighbouring tokens into one group. It "
        "picks the pairs where little seems at risk.",
        "ask": "In the story of the lighthouse, one of these pairs is folded. Which?",
        **_choices(pairs[joined], pairs[apart[0]], pairs[apart[len(apart) // 2]]),
        "reveal": f"{pairs[joined]} became one group. In all, {counts['tokens']} tokens became "
        f"{counts['groups']} groups. Point at any group to see why it starts where it does. "
        + result.get("chosen_by", ""),
    }


def _entropy(example: Example) -> Question:
    answer = example["result"]["standard"]
    steps = [step for step in answer["steps"] if step["text"].strip()]
    ranked = sorted(steps, key=lambda step: step["entropy"])
    sure, unsure = ranked[0], ranked[-1]
    return {
        "look": {"entropyItself": True},
        "teach": "The model writes one token at a time, giving every possible token a chance. "
        "Entropy says how unsure it is, in bits: 0 is certain, 1 is like a coin toss, "
        "2 is like one of four.",
        "ask": f"Asked who was hungry, the model answers {quoted(answer['text'])} "
        "At which of these tokens was it least sure?",
        **_choices(*(quoted(step["text"]) for step in (unsure, sure, ranked[1]))),
        "reveal": f"Its entropy was {unsure['entropy']:.2f} bits at {quoted(unsure['text'])}, and "
        f"{sure['entropy']:.2f} at {quoted(sure['text'])}. The taller a token's bar, the less "
        "sure the model was there.",
    }


def _trade_off(example: Example) -> Question:
    result, fact = example["result"], example["fact"] or ""
    counts, kept = result["compression"], names(result["grouped"], fact)
    return {
        "teach": "Fewer positions mean less work. But a group must carry several tokens in the "
        "room of one, and the more we fold, the more can get lost.",
        "ask": f"Now the lighthouse story is folded further, from {counts['tokens']} tokens into "
        f"{counts['groups']} groups. Will the answer still name {fact}?",
        "options": ["Yes", "No"],
        "right": 0 if kept else 1,
        "reveal": f"From groups the model says {quoted(result['grouped']['text'])} "
        "Folding moved the chances that it gives to each next token. How far is called drift.",
    }


def _culprit(example: Example) -> Question:
    result = example["result"]
    worst, *others = [blame for blame in result["explanation"]["groups"] if blame["together"] == 1]
    # A near tie would make the question a coin toss.
    milder = [blame for blame in others if blame["removes"] <= worst["removes"] / 2]
    tempting = [blame for blame in milder[1:] if blame["group"] in result["explanation"]["splits"]]
    second, other = milder[0], (tempting or milder)[-1]
    return {
        "look": {"explained": True},
        "teach": "Drift is how far folding moved the model's chances. To find the group that broke "
        "the answer, Wordfold splits each in turn, and measures how much drift goes away.",
        "ask": f"From groups the model said {quoted(result['grouped']['text'])} "
        "Which of these groups did the most harm?",
        **_choices(*(quoted(blame["text"]) for blame in (worst, second, other))),
        "reveal": f"Splitting {quoted(worst['text'])} alone removes "
        f"{worst['removes'] / result['agreement']['kl']:.0%} of the drift. The stronger a box's "
        "orange, the more harm it did.",
    }


def _rules(example: Example) -> Question:
    swept = example["result"]["sweep"]
    points = [point for point in swept if point.get("merge") == swept[0].get("merge")]
    rules = dict.fromkeys(point["rule"] for point in points)
    drift = {rule: fmean(p["kl"] for p in points if p["rule"] == rule) for rule in rules}
    ways = _WAYS if "learned" in rules else _WAYS | {"attention": _ATTENTION_WITHOUT_A_SCORER}
    listed = ", ".join(f"{bits:.2f} bits for {rule}" for rule, bits in drift.items())
    return {
        "teach": " ".join(["A rule chooses the pairs.", *(ways[rule] for rule in rules)]),
        "ask": f"Each rule folds the lighthouse story {len(points) // len(rules)} times, up to "
        f"{max(point['ratio'] for point in points):.1f} tokens a group. Under which do the "
        "model's choices drift least, on average?",
        **_choices(min(drift, key=lambda rule: drift[rule]), *rules),
        "reveal": f"The average drift is {listed}. A lower line is better. One prompt is an "
        "anecdote, so try it on your own.",
    }


def _saving(example: Example) -> Question:
    result = example["result"]
    counts, before, after = result["compression"], result["standard"], result["grouped"]
    ratio = before["cache_bytes"] / after["cache_bytes"]
    return {
        "teach": "The model remembers each position in every layer. That memory is its KV cache. "
        "The chat template around your prompt is in there too, and is not folded.",
        "ask": f"The story went from {counts['tokens']} tokens to {counts['groups']} groups. How "
        "many times smaller is the cache?",
        **_choices(*(f"{each:.1f}×" for each in (ratio, counts["ratio"], counts["ratio"] ** 2))),
        "reveal": f"With the template, {before['prefill_positions']} positions became "
        f"{after['prefill_positions']}: a cache {ratio:.1f}× smaller, and a broken name.",
    }


def _cache(example: Example) -> Question:
    result, fact = example["result"], example["fact"] or ""
    return {
        "teach": "One can also fold later. The model reads every token first. Then each "
        "head, one of its many readers, merges what the answer won't need from it.",
        "ask": f"That makes the cache {result['compression']['ratio']:.0f}× smaller. Will the "
        f"answer name {fact} now?",
        "options": ["Yes", "No"],
        "right": 0 if names(result["grouped"], fact) else 1,
        "reveal": f"From groups the model says {quoted(result['grouped']['text'])} Most heads keep "
        "little, and a few keep the name whole: press one on the map. This saves memory, but no "
        "reading time. The document fold does the same before the question, once for all "
        "questions.",
    }
