"""Results as plain text."""

from collections.abc import Iterator, Mapping, Sequence
from statistics import fmean
from typing import cast

from wordfold.io.summary import NOT_JUDGED, expected_text, mark_of, totals
from wordfold.schema.result import LANES, Agreement, ComparisonResult, GroupsResult, Inside, Step

_MERGE = {
    "trained": "trained merge",
    "untrained": "untrained merge (a weighted mean, which damages answers)",
    "drop": "dropping (only each group's last token is read)",
    "cache": "folded cache",
    "checkpoint": "fine-tuned checkpoint",
}
_MEMORY = {None: "", True: ", memory on", False: ", memory off"}
_MARK = {None: "", True: " (right)", False: " (wrong)", NOT_JUDGED: f" ({NOT_JUDGED})"}
_BLAMES_SHOWN = 5


def describe_groups(result: GroupsResult) -> str:
    tokens, model, compression = result["tokens"], result["model"], result["compression"]
    typed = [g for g in result["groups"] if any(tokens[i]["role"] == "user" for i in g["tokens"])]
    counts = "{tokens} tokens in {groups} groups: {ratio:.2f}×".format(**compression)
    if "cache" in result:
        layer, head = result["cache"]["shown"]
        typed = result["groups"]
        counts = (
            "{tokens} tokens in {groups} groups a head, on average: a {ratio:.2f}× smaller cache. "
            "Those above are layer {layer}, head {head}'s."
        ).format(**compression, layer=layer, head=head)
        if unfolded := len(tokens) - compression["tokens"]:
            counts += f" The last {unfolded} tokens, with the question, are read after the fold."
    chips = ("[" + "|".join(tokens[i]["text"] for i in group["tokens"]) + "]" for group in typed)
    return "\n".join(
        [
            f"{model['name']}, {_MERGE[model['merge']]}{_MEMORY[model.get('memory')]}",
            "".join(chips).replace("\n", "↵").replace("\t", "⇥"),
            counts,
            result["chosen_by"],
            *result["notes"],
        ]
    )


def describe_comparison(result: ComparisonResult, verbose: bool) -> str:
    standard, grouped = result["standard"], result["grouped"]
    agreement, timings = result["agreement"], result["timings"]
    parted = agreement["first_divergence"]
    lines = [describe_groups(result)]
    for title, answer in (("From tokens", standard), ("From groups", grouped)):
        cut = " (stopped at max_new_tokens)" if answer["stop"] == "length" else ""
        score = f" (score {answer['score']})" if "score" in answer else ""
        right = _MARK[mark_of(answer)]
        lines += ["", f"{title}{cut}{score}{right}:", answer["text"]]
    if expected := expected_text(result):
        lines += ["", f"Expected: {expected}"]
    lines += [
        "",
        _saved(result),
        f"Lost: KL {agreement['kl']:.3f} bits a step, same top token {agreement['top1']:.0%}, "
        + ("answers identical" if parted is None else f"answers part at step {parted}"),
        *_verdicts(agreement),
        f"{timings['total_s']:.1f} s in all, {timings['tokens_per_s']:.1f} tokens/s, "
        f"peak memory {timings['peak_memory_mb']:.0f} MB",
    ]
    if verbose:
        lines += ["", f"Parameters: {result['model']['parameters']:,}"]
        for lane in LANES:
            lines += ["", f"{lane} lane"]
            lines += [_describe_step(n, step) for n, step in enumerate(result[lane]["steps"])]
    return "\n".join(lines)


def describe_explanation(result: ComparisonResult, verbose: bool) -> str:
    explanation, lines = result["explanation"], [describe_comparison(result, verbose=False), ""]
    if "cache" in result and explanation["mend"]:
        return "\n".join([*lines, *_unfolding(result, verbose)])
    blames, insides = explanation["groups"], {i["group"]: i for i in result.get("insides", ())}
    shown = blames if verbose else blames[:_BLAMES_SHOWN]
    if blames:
        lines.append(f"Bits of KL removed by splitting ({len(shown)} of {len(blames)} groups):")
    for blame in shown:
        block = f" with {blame['together'] - 1} more" if blame["together"] > 1 else ""
        lines.append(f"{blame['removes']:8.3f}  {blame['text']!r}{block}")
        if verbose and blame["group"] in insides:
            lines += (f"{'':10}{line}" for line in _inside(result, insides[blame["group"]]))
    if not explanation["mend"]:
        return "\n".join([*lines, "The answers agree, so there is nothing to mend."])
    texts = ", ".join(repr(result["groups"][place]["text"]) for place in explanation["splits"])
    lines.append(f"Mend: split {texts}. Extra positions: {explanation['extra_positions']}.")
    return "\n".join([*lines, "--groups " + ",".join(map(str, explanation["mend"]))])


def describe_batch(rows: Sequence[Mapping[str, object]], model: str) -> str:
    """`rows` are summaries."""
    failed = sum("error" in row for row in rows)
    line = f"{model} ran {len(rows) - failed:,} of {len(rows):,} rows."
    if right := totals(rows):
        line += " Right from tokens: {standard_total}. From groups: {grouped_total}.".format(
            **right
        )
    return line


def _saved(result: ComparisonResult) -> str:
    standard, grouped, timings = result["standard"], result["grouped"], result["timings"]
    cache = f"cache {standard['cache_bytes'] / 1e6:.1f} → {grouped['cache_bytes'] / 1e6:.1f} MB"
    if "document_prefill_s" in timings:
        return (
            f"Saved: {cache}. All questions share {timings['document_prefill_s']:.2f} s to read "
            f"and {timings['grouping_s']:.2f} s to fold; this one took "
            f"{timings['grouped_prefill_s']:.2f} s to read"
        )
    if "cache" in result:
        return (
            f"Saved: {cache}, and no reading time: {timings['standard_prefill_s']:.2f} s, "
            f"then {timings['grouping_s']:.2f} s to fold"
        )
    before, after = standard["prefill_positions"], grouped["prefill_positions"]
    work = 1 - (after / before) ** 2  # attention's grows as the square of the positions
    return (
        f"Saved: positions {before} → {after}, {cache}, "
        f"reading {timings['standard_prefill_s']:.2f} → "
        f"{timings['grouping_s'] + timings['grouped_prefill_s']:.2f} s with grouping, "
        f"attention work {work:.0%} (estimate)"
    )


def _unfolding(result: ComparisonResult, verbose: bool) -> Iterator[str]:
    explanation = result["explanation"]
    stretches, mend = explanation["stretches"], cast(list[list[int]], explanation["mend"])
    shown = stretches if verbose else stretches[:_BLAMES_SHOWN]
    yield f"Unfolding these restores the answer ({len(shown)} of {len(stretches)} stretches):"
    for stretch in shown:
        yield "  layer {layer}, head {head}: {text!r}".format(**stretch)
    ratio = result["standard"]["cache_bytes"] / explanation["cache_bytes"]
    yield f"Mend: the cache is then {ratio:.2f}× smaller than unfolded."
    yield "--unfold " + "/".join(",".join(map(str, stretch)) for stretch in mend)


def _verdicts(agreement: Agreement) -> Iterator[str]:
    if parting := agreement.get("parting"):
        chances = "; ".join(
            f"{rival['text']!r} had {rival['from_tokens']:.0%} from tokens "
            f"and {rival['from_groups']:.0%} from groups"
            for rival in (parting["standard"], parting["grouped"])
        )
        yield f"{'A coin toss' if parting['coin_toss'] else 'A real change'}: {chances}"
    if scale := agreement.get("scale"):
        yield "{lower} of {prompts} test passages had a lower KL at {compression:g}×".format(
            **scale
        )


def _inside(result: ComparisonResult, inside: Inside) -> Iterator[str]:
    yield from (f"joined: {why}" for why in result["groups"][inside["group"]].get("joined", ()))
    yield "nearest: " + ", ".join(f"{n['text']!r} {n['similarity']:.2f}" for n in inside["nearest"])
    for lens in inside["lens"]:
        apart = " ".join(repr(guesses[0]["text"]) for guesses in lens["tokens"])
        yield f"next, after layer {lens['depth']}: {lens['group'][0]['text']!r}; unmerged {apart}"
    own, unmerged = fmean(inside["attention"]), fmean(inside["attention_apart"])
    yield f"the answer's attention: {own:.2%}; unmerged {unmerged:.2%}"


def _describe_step(number: int, step: Step) -> str:
    logits = " ".join(f"{name} {value:.2f}" for name, value in step["logits"].items())
    top = ", ".join(f"{option['text']!r} {option['probability']:.3f}" for option in step["top"])
    return (
        f"{number:4} {step['label']!r}  entropy {step['entropy']:.2f}  logits {logits}  top {top}"
    )
