"""Finds a prompt's options, and the labels of those that an answer chooses."""

import regex

from wordfold.compare.judge.sentences import Text
from wordfold.text.words import Span

_LONGEST_OPTION = 500  # characters
_OPTION = regex.compile(
    r"(?:(?<!\S)\(?(?P<label>[A-Ja-j])[.):]|^ *\(?(?P<label>[1-9])[.)])\s", regex.M
)
_REFERENCE = regex.compile(
    r"(?i:option |choice )?\(?(?P<label>[A-Ja-j])(?:\)?\.?|\) .+)"
    r"|(?P<label>[A-J])(?:(?:, ?|,? and )(?P<label>[A-J]))+"
)
# A letter by itself: not the C of "100 °C", "C++" or "B.C.", nor an initial.
_LETTER = regex.compile(
    r"(?<![\w°'’.-]|[\d°] (?=[CFJ]))[A-Ja-j](?![\w+#'’-]|\.\w|\. \p{Lu}\.)", regex.V1
)
_DIGIT = regex.compile(r"(?i)(?<=^\W*|\b(?:option|choice) \(?)[1-9](?=[.)](?!\d)|\W*$| is\b)")
_AS_A_WORD = regex.compile(r"[AaI] +(?!(?:is|or|and|because|seems)\b)[\w\"“$]")
_SET_OFF = regex.compile(r"[*}]*(?:[.):]|\s*$| [-–—] )")
_OPENING = regex.compile(r"[\s*({]*(?i:option |choice )?[*(]*")
_CUE = regex.compile(r"(?ri)\b(?:option|choice|answer|is|so|choose|pick)[\s:*(]*\Z")
_JOINT = regex.compile(r"[\s*(),/&]*(?:(?:and|or)\b[\s*(]*)?")
_CORRECTION = regex.compile(r"\b(?:actually|wait|however|but|instead)\b", regex.I)


def options_in(prompt: Text) -> dict[str, str]:
    """Returns the texts of the prompt's last list of options, by their labels in upper case."""
    run: list[regex.Match[str]] = []
    last_run = run
    for found in _OPTION.finditer(prompt.text):
        label = found["label"].upper()
        if label in "A1":
            run = [found]
        elif run and ord(label) == ord(run[-1]["label"].upper()) + 1:
            run.append(found)
            last_run = run
    stops = [*(found.start() for found in last_run[1:]), len(prompt.text)]
    texts = (prompt.text[found.end() : stop] for found, stop in zip(last_run, stops, strict=False))
    return {
        found["label"].upper(): regex.sub(r"(?s)\n.*|,? or $", "", text[:_LONGEST_OPTION]).strip(
            " ,;?."
        )
        for found, text in zip(last_run, texts, strict=True)
    }


def labels_meant(reference: str, references: list[str], options: dict[str, str]) -> set[str]:
    """Returns the labels that a reference stands for: none, if it is not a choice."""
    if found := _REFERENCE.fullmatch(reference):
        labels = set(map(str.upper, found.captures("label")))
        if not options or labels <= options.keys():
            return labels
    if options.get(reference) in references:  # a numbered option, given with its text
        return {reference}
    spelled = reference.strip(" .").casefold()
    return {
        label
        for label, text in options.items()
        if spelled in (text.casefold(), f"{label}. {text}".casefold())
    }


def labels_given(answer: Text, options: dict[str, str], prompt: Text) -> tuple[set[str], set[str]]:
    """Returns the labels that the answer chooses, and those that it rules out."""
    mentions = _mentions(answer, options)
    denied = [mention for mention in mentions if answer.stance(mention, prompt) == "denied"]
    standing = sorted(set(mentions) - set(denied))
    chosen = _declared(answer, standing) or _leading(answer, standing) or standing
    if any(answer.stance(mention, prompt) == "doubted" for mention in chosen):
        chosen = []
    return {answer[m].upper() for m in chosen}, {answer[m].upper() for m in denied}


def mislabels(answer: Text, chosen: set[str], options: dict[str, str]) -> bool:
    """Returns whether the answer puts a chosen label before another option's text."""
    return any(
        any(answer.find(f"{label} {text}")) and not any(answer.find(f"{label} {options[label]}"))
        for label in chosen & options.keys()
        for text in options.values()
    )


def longest(named: set[str], options: dict[str, str]) -> set[str]:
    """Leaves out an option that is named only as a part of another, as "iron" in "cast iron"."""
    return {
        label
        for label in named
        if not any(any(Text(options[other]).find(options[label])) for other in named - {label})
    }


def _mentions(answer: Text, options: dict[str, str]) -> list[Span]:
    option_texts = Text(" | ".join(options.values()))
    mentions = []
    for found in (_DIGIT if "1" in options else _LETTER).finditer(answer.text):
        mention = Span(*found.span())
        is_labelled = answer.before(mention).casefold().endswith(("option ", "choice "))
        if _AS_A_WORD.match(answer.text, mention.start) and not is_labelled:
            continue
        if options and found[0].upper() not in options:
            continue
        is_cued = not answer.before(mention).strip(" *({") or _CUE.match(answer.before(mention))
        is_set_off = _SET_OFF.match(answer.text, mention.stop)
        if found[0].islower() and not (is_cued and is_set_off):
            continue
        # Among options, the C of "vitamin C" is a part of one's text.
        if options and not is_cued and answer.repeats(mention, option_texts):
            continue
        mentions.append(mention)
    return mentions


def _declared(answer: Text, mentions: list[Span]) -> list[Span]:
    """Returns the labels that directly follow "the answer is"."""
    return _run_from(answer, mentions, answer.declared.start) if answer.declared else []


def _leading(answer: Text, mentions: list[Span]) -> list[Span]:
    """Returns the labels that open the answer, unless it goes on to list or prefer others."""
    run = _run_from(answer, mentions, 0)
    for other in mentions[len(run) :]:
        is_listed = _SET_OFF.match(answer.text, other.stop) and answer.after(other).strip(" .*\n")
        before = answer.before(other)
        if is_listed or _CUE.match(before) or _CORRECTION.search(before):
            return []
    return run


def _run_from(answer: Text, mentions: list[Span], start: int) -> list[Span]:
    run: list[Span] = []
    for mention in (mention for mention in mentions if mention.start >= start):
        if not (_JOINT if run else _OPENING).fullmatch(answer.text, start, mention.start):
            break
        run.append(mention)
        start = mention.stop
    return run
