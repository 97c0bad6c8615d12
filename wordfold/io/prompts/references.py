"""Takes the reference out of what a file gives for it: a worked solution, or an assertion."""

import ast
from contextlib import suppress

import regex

from wordfold.schema.errors import Refusal, quote

# How a worked solution marks its result: GSM8K's "#### 8", and MATH's "\boxed{8}" or "\boxed 8".
_RESULT = regex.compile(
    r"""(?<!\S)\#\#\#\#\ *(?P<result>[-$]?\d\S{0,80}+\ *+$|\S.{0,80}+\Z)
      | \\(?:boxed|fbox)(?:
            \ *\{(?P<result>(?:[^{}]|\{(?:[^{}]|\{(?:[^{}]|\{[^{}]*+\})*+\})*+\})++)\}
          | \ +(?P<result>[^\s${]+?)(?=\.?(?:[\s$]|\Z))
        )""",
    regex.M | regex.X,
)

# promptfoo's assertions are written "type: value". Only the first few say what an answer is.
_ONE_TEXT, _ANY_TEXT = ("equals", "contains", "icontains"), ("contains-any", "icontains-any")
_ASSERTION = regex.compile(
    r"""(?P<type>(?:not-)?(?:equals|i?contains(?:-[a-z]+)?|starts-with|regex|javascript|python|fn|eval
        |file|grade|similar|levenshtein|factuality|rouge-n|bleu|webhook|classifier|latency|cost
        |is-(?:json|xml|sql|html|refusal)|(?:llm|model|context|answer|g)-[a-z-]+))
    (?:\([\d.]+\))?(?::\s*(?P<value>.*)|(?<=-json|-xml|-sql|-html|-refusal))""",
    regex.S | regex.X,
)


def final_answer(reference: str) -> str:
    """Returns the marked result of a worked solution, and any other reference as it is."""
    results = [found["result"] for found in _RESULT.finditer(reference.strip())]
    return (results[-1] if results else reference).strip()


def is_assertion(text: str) -> bool:
    return bool(_ASSERTION.fullmatch(text))


def asserted(reference: str) -> list[str]:
    """Returns the right answers of an assertion such as "contains: Lima". Other text is kept."""
    found = _ASSERTION.fullmatch(reference)
    if not found:
        return [reference]
    if found["type"] not in (*_ONE_TEXT, *_ANY_TEXT) or not found["value"]:
        known = ", ".join((*_ONE_TEXT, *_ANY_TEXT))
        raise Refusal(f"The assertion {quote(reference)} can't be judged. These can: {known}.")
    values = found["value"].split(",") if found["type"] in _ANY_TEXT else [found["value"]]
    return [value.strip() for value in values if value.strip()]


def listed_in(cell: object) -> object:
    """Returns the list of texts that a table's cell spells out, as a data frame saves one."""
    if isinstance(cell, str) and regex.fullmatch(r"""\[["'][^\[\]]{1,10000}["']\]""", cell):
        with suppress(ValueError, SyntaxError, RecursionError):
            return ast.literal_eval(cell)
    return cell
