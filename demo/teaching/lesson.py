"""The lesson. Every question's right answer is worked out from a recorded result."""

import math
from statistics import fmean
from typing import Any, NotRequired, TypedDict

from wordfold.schema.conversation import last_turn
from wordfold.schema.result import Answer, ComparisonResult
from wordfold.text.words import Words


class DotProducts(TypedDict):
    """One word's query in one head, and the keys of some words that it looks at."""

    word: str
    query: list[float]
    keys: dict[str, list[float]]


class Example(TypedDict):
    name: str
    title: str | None
    fact: str | None  # that a right answer holds
    result: ComparisonResult
    dotProducts: NotRequired[DotProducts]


Question = dict[str, Any]
BROKEN = "too-far"  # the example that the lesson breaks
_WAYS = {
    "learned": "The learned rule asks a small trained network which pairs are safe to fold.",
    "attention": "The attention rule folds the tokens that attend most to the one before.",
    "random": "The random rule is the control: it folds as many pairs, by chance.",
}


def build_lesson(examples: list[Example]) -> list[Question]:
    by_name = {example["name"]: example for example in examples}
    steps = (
        ("Tokens", "rare-words", "tokens", _tokens),
        ("Attention", "pronoun", "heatmap", _attention),
        ("Queries and keys", "pronoun", "product", _dot_product),
        ("Why a cache?", "cache", "saved", _memory),
        ("Folding the cache", "cache", "heads", _cache),
        ("Entropy", "pronoun", "entropy", _entropy),
        ("Folding too early", BROKEN, "answers", _trade_off),
        ("The culprit", BROKEN, "why", _culprit),
        ("Who chooses?", BROKEN, "sweep", _rules),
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
        "reveal": f"It makes {tokens} tokens: {pieces}. The model keeps notes on each, so that "
        "it needn't read them again for every word that it writes. The notes are its cache.",
    }


def _shares(example: Example) -> tuple[dict[str, Any], dict[str, int], list[float]]:
    """Returns the head that the pronoun's example shows, each word's place, and the row of "it"."""
    viewed: dict[str, Any] = dict(example["result"])
    head = viewed["view"]["layerAttention"]
    tokens = example["result"]["tokens"]
    typed = [i for i, token in enumerate(tokens) if token["role"] == "user"]
    places = {tokens[i]["text"].strip(): i for i in reversed(typed)}
    return head, places, [weight or 0 for weight in head["weights"][places["it"]]]


def _attention(example: Example) -> Question:
    head, places, row = _shares(example)
    it, first = places["it"], min(places.values())
    share = {word: row[places[word]] for word in ("cat", "mouse", "because")}
    best = max(share, key=lambda word: share[word])
    listed = ", ".join(f"{weight:.1%} to {quoted(word)}" for word, weight in share.items())
    others = sum(row[first:]) - sum(share.values())
    return {
        "look": {"templateInHeatmap": True, "zoom": {"rows": [0, it], "columns": [0, it]}},
        "cell": {"row": it, "column": places[best]},
        "teach": "Each token looks back at the tokens before it, and shares out all of its "
        "attention among them and itself. The model does this hundreds of times over: it has "
        "layers, and each layer has heads, which are readers with habits of their own. We picked "
        f"one to watch: layer {head['layer']}, head {head['head']}.",
        "ask": "Which of these gets the most attention from “it”?",
        **_choices(quoted(best), *map(quoted, share)),
        "reveal": f"In the heatmap's last row, “it” gives {listed}, and {others:.1%} to itself and "
        f"the other words. The remaining {sum(row[:first]):.1%} goes to the chat template: the "
        "fixed tokens that are put around every prompt. Attention shows where a head looked. It "
        "doesn't prove why the model answers as it does.",
    }


def _dot_product(example: Example) -> Question:
    _, places, row = _shares(example)
    vectors = example["dotProducts"]
    query = vectors["query"]
    worked: list[dict[str, Any]] = []
    for word, key in vectors["keys"].items():
        total = sum(q * k for q, k in zip(query, key, strict=True))
        score = total / math.sqrt(len(query))
        worked.append(
            {"word": word, "key": key, "sum": total, "score": score, "weight": row[places[word]]}
        )
    high, low = sorted(worked, key=lambda each: -each["score"])
    gap = round(high["score"], 1) - round(low["score"], 1)
    in_proportion = high["score"] / low["score"]
    return {
        "product": {"word": vectors["word"], "query": query, "keys": worked},
        "teach": f"In that head, “it” makes a query: {len(query)} numbers that say what it is "
        f"looking for. Every token has a key: {len(query)} numbers that say what it offers. "
        "Multiply the two, place by place, and add up: that gives the token's score. A slightly "
        "higher score wins much more attention.",
        "ask": f"{quoted(high['word'])} scores {high['score']:.1f}, and {quoted(low['word'])} "
        f"{low['score']:.1f}. How many times as much attention does {quoted(high['word'])} get?",
        **_choices(*(f"{each:.1f}×" for each in (math.exp(gap), in_proportion, 10**gap))),
        "reveal": f"The scores are {gap:.1f} apart, and e (2.718…) to the power of {gap:.1f} is "
        f"{math.exp(gap):.1f}. All such powers are then scaled to add up to 100%, which is "
        f"called a softmax. That leaves {high['weight']:.1%} for {quoted(high['word'])}, and "
        f"{low['weight']:.1%} for {quoted(low['word'])}.",
    }


def _memory(example: Example) -> Question:
    result = example["result"]
    text_bytes = len(last_turn(result).encode())
    cache_bytes = result["standard"]["cache_bytes"]
    megabytes = cache_bytes / 1e6
    options = [f"{text_bytes:,} bytes", f"{10 * megabytes:.0f} kB", f"{megabytes:.1f} MB"]
    return {
        "teach": "Every new token needs the keys of all earlier ones, and their values: what a "
        "head takes from a token that it attends to. Working them out again at each step would "
        "be slow. So the model stores them, for every layer, in its key-value (KV) cache.",
        "ask": f"This text and its question take {text_bytes:,} bytes. How large is their cache?",
        "options": options,
        "right": len(options) - 1,
        "reveal": f"It is about {round(cache_bytes / text_bytes, -3):,.0f} times the text, and it "
        "grows with every token. For a large model and a long text it outgrows the GPU. That is "
        "why we want to fold it.",
    }


def _cache(example: Example) -> Question:
    result, fact = example["result"], example["fact"] or ""
    return {
        "teach": "To fold is to merge neighbouring tokens into a group, which takes the room of "
        "one. Here the model reads the text and the question first. Then each head folds what "
        "the answer isn't likely to need.",
        "ask": f"That makes the cache {result['compression']['ratio']:.0f}× smaller. Will the "
        f"answer still name {fact}?",
        "options": ["Yes", "No"],
        "right": 0 if names(result["grouped"], fact) else 1,
        "reveal": "Most heads keep little, and a few keep the name whole. The greener a word, the "
        "more firmly they hold it. Point at a word of the answer to see where it looked.",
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
    counts = result["compression"]
    return {
        "teach": "One can also fold before the model reads. That saves reading time too. But "
        "nothing is known yet of what will matter, and all heads must share the same groups.",
        "ask": f"The {counts['tokens']} tokens are folded into {counts['groups']} groups before "
        f"reading. Will the answer still name {fact}?",
        "options": ["Yes", "No"],
        "right": 0 if names(result["grouped"], fact) else 1,
        "reveal": "The model reaches for the name, and finds a merged group. Folding has moved "
        "the chances that it gives to each next token. How far is called drift.",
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
        "teach": "To find the group that broke the answer, Wordfold splits each in turn, and "
        "measures how much drift goes away.",
        "ask": f"The folded answer was {quoted(result['grouped']['text'])} "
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
    listed = ", ".join(f"{bits:.2f} bits for {rule}" for rule, bits in drift.items())
    return {
        "teach": " ".join(["A rule chooses the pairs.", *(_WAYS[rule] for rule in rules)]),
        "ask": f"Each rule folds the lighthouse story {len(points) // len(rules)} times, up to "
        f"{max(point['ratio'] for point in points):.1f} tokens a group. Under which do the "
        "model's choices drift least, on average?",
        **_choices(min(drift, key=lambda rule: drift[rule]), *rules),
        "reveal": f"The average drift is {listed}. A lower line is better. The line for "
        "dropping tokens is another control: it leaves tokens out, and merges none. One prompt is "
        "an anecdote, so try your own.",
    }
