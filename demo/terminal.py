"""Results as plain text."""

from wordfold.schema.result import LANES, ComparisonResult, GroupsResult, Step

_MERGE = {
    "trained": "trained merge",
    "untrained": "untrained merge (a weighted mean, which damages answers)",
    "checkpoint": "fine-tuned checkpoint",
}


def describe_groups(result: GroupsResult) -> str:
    tokens, model, compression = result["tokens"], result["model"], result["compression"]
    typed = [g for g in result["groups"] if any(tokens[i]["role"] == "user" for i in g["tokens"])]
    chips = ("[" + "|".join(tokens[i]["text"] for i in group["tokens"]) + "]" for group in typed)
    return "\n".join(
        [
            f"{model['name']}, {_MERGE[model['merge']]}",
            "".join(chips).replace("\n", "↵").replace("\t", "⇥"),
            "{tokens} tokens in {groups} groups: {ratio:.2f}×".format(**compression),
            result["chosen_by"],
            *result["notes"],
        ]
    )


def describe_comparison(result: ComparisonResult, verbose: bool) -> str:
    standard, grouped = result["standard"], result["grouped"]
    agreement, timings = result["agreement"], result["timings"]
    parted = agreement["first_divergence"]
    # Attention's work grows as the square of the positions.
    work = 1 - (grouped["prefill_positions"] / standard["prefill_positions"]) ** 2
    lines = [describe_groups(result)]
    for title, answer in (("From tokens", standard), ("From groups", grouped)):
        cut = " (stopped at max_new_tokens)" if answer["stop"] == "length" else ""
        score = f" (score {answer['score']})" if "score" in answer else ""
        lines += ["", f"{title}{cut}{score}:", answer["text"]]
    lines += [
        "",
        f"Saved: positions {standard['prefill_positions']} → {grouped['prefill_positions']}, "
        f"cache {standard['cache_bytes'] / 1e6:.1f} → {grouped['cache_bytes'] / 1e6:.1f} MB, "
        f"reading {timings['standard_prefill_s']:.2f} → "
        f"{timings['grouping_s'] + timings['grouped_prefill_s']:.2f} s with grouping, "
        f"attention work {work:.0%} (estimate)",
        f"Lost: KL {agreement['kl']:.3f} bits a step, same top token {agreement['top1']:.0%}, "
        + ("answers identical" if parted is None else f"answers part at step {parted}"),
        f"{timings['total_s']:.1f} s in all, {timings['tokens_per_s']:.1f} tokens/s, "
        f"peak memory {timings['peak_memory_mb']:.0f} MB",
    ]
    if verbose:
        lines += ["", f"Parameters: {result['model']['parameters']:,}"]
        for lane in LANES:
            lines += ["", f"{lane} lane"]
            lines += [_describe_step(n, step) for n, step in enumerate(result[lane]["steps"])]
    return "\n".join(lines)


def _describe_step(number: int, step: Step) -> str:
    logits = " ".join(f"{name} {value:.2f}" for name, value in step["logits"].items())
    top = ", ".join(f"{option['text']!r} {option['probability']:.3f}" for option in step["top"])
    return (
        f"{number:4} {step['label']!r}  entropy {step['entropy']:.2f}  logits {logits}  top {top}"
    )
