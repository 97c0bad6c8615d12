"""Judges an answer by each reference, according to the kind of thing that the reference is."""

from collections.abc import Iterable, Sequence

from wordfold.compare.judge import choices, formulas
from wordfold.compare.judge.dates import date_in, judge_date
from wordfold.compare.judge.phrases import judge_phrase
from wordfold.compare.judge.quantities import is_quantity, judge_quantity
from wordfold.compare.judge.sentences import Text
from wordfold.compare.judge.yes_or_no import MEANINGS, judge_yes_or_no
from wordfold.io.prompts.references import asserted, final_answer
from wordfold.schema.errors import Refusal

# These bound the work. An answer of the most tokens allowed is shorter.
_LONGEST_ANSWER = 12_000  # characters
_MOST_WORDS_TIMES_REFERENCES = 10_000


def judge(answer: str, references: Sequence[str], prompt: str) -> bool | None:
    """Returns whether the answer gives any of the references, or None where that can't be told."""
    try:  # a stored result may hold an assertion as its file had it
        plain = [text for reference in references for text in asserted(final_answer(reference))]
    except Refusal:
        return None
    if not answer.strip():
        return False
    if len(answer) > _LONGEST_ANSWER:
        return None
    said, asked = (Text(formulas.without_typography(text)) for text in (answer, prompt))
    wanted = list(map(formulas.without_typography, plain))
    if said.text in wanted:
        return True
    options = choices.options_in(asked)
    if len(said.words) * (len(wanted) + len(options)) > _MOST_WORDS_TIMES_REFERENCES:
        return None
    meant = [choices.labels_meant(reference, wanted, options) for reference in wanted]
    if any(meant):
        others = [text for text, labels in zip(wanted, meant, strict=True) if not labels]
        return _judge_choice(said, list(filter(None, meant)), others, options, asked)
    return _judge_open(said, wanted, asked)


def _judge_choice(
    answer: Text, meant: list[set[str]], others: list[str], options: dict[str, str], prompt: Text
) -> bool | None:
    """Judges by the labels that the answer gives, or else by the options' texts."""
    chosen, denied = choices.labels_given(answer, options, prompt)
    if choices.mislabels(answer, chosen, options):
        return None
    if not chosen and others:
        return _judge_open(answer, others, prompt) or None
    if not chosen:
        named = {label for label, text in options.items() if _judge_open(answer, [text], prompt)}
        chosen = choices.longest(named - denied, options)
    if chosen in meant:
        return True
    if all(labels & denied or (chosen and not labels & chosen) for labels in meant):
        return False
    return None


def _judge_open(answer: Text, references: list[str], prompt: Text) -> bool | None:
    """Judges by references that are not options. All formulas go to math-verify at once."""
    has_notation = formulas.has_notation(answer)
    in_math, verdicts = [], []
    for reference in references:
        word = reference.strip(" .!").casefold()
        if word in MEANINGS:
            verdicts.append(judge_yes_or_no(answer, MEANINGS[word]))
        elif dated := date_in(reference):
            verdicts.append(judge_date(answer, *dated, prompt))
        elif formulas.is_formula(reference) or (has_notation and is_quantity(reference)):
            in_math.append(reference)
        elif is_quantity(reference):
            verdicts.append(judge_quantity(answer, reference, prompt))
        else:
            verdicts.append(judge_phrase(answer, reference, prompt))
    if in_math:
        verdicts.append(formulas.judge_formula(answer, in_math, prompt))
    return _any(verdicts)


def _any(verdicts: Iterable[bool | None]) -> bool | None:
    found = set(verdicts)
    if True in found:
        return True
    return None if None in found else False
