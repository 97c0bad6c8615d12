"""Judges LaTeX, algebra, tuples and intervals. It finds them, and math-verify compares them."""

import regex

from wordfold.compare.judge import working
from wordfold.compare.judge.math_process import are_equal
from wordfold.compare.judge.sentences import Text
from wordfold.text.words import Span

# These only say how a thing is set, so `\text{Tuesday}` is a word and `90^\circ` a number.
_TYPOGRAPHY = (
    (r"\\(?:text(?:bf|it|rm)?|math(?:rm|bf)|mbox) ?\{([^{}]*)\}", r"\1"),
    (r"\^ ?(?:\\circ|\{\\circ\})|\\degree", "°"),
    (r"\\(?:left|right)\b|\\!", ""),
    (r"(?<!\\)\\[,; ]", " "),
    (r"\{,\}", ","),
    (r"(?<!\\)\\[()\[\]]|\$\$", " "),
    (r"(?<![\\\w])\$(?=\S)([^$\n]{1,200})(?<=[^\s\\])\$(?!\d)", r"\1"),
    (r"\\([%${}])", r"\1"),
    (r"(?<=\d ?(?:[ckm]m|ft)|\d m)\^\{?([23])\}?", r"\1"),
)
_AS_LATEX = (
    (r"(?:√|(?<!\\)\bsqrt) ?(?:\(([^()]*)\)|(\d+|[a-z]))", r"\\sqrt{\1\2}"),
    (r"(\d) (\d+)/(\d+)", r"\1\\frac{\2}{\3}"),
    (r"(?<![\\a-z])pi\b|π", r"\\pi "),
    *[("∞", r"\\infty "), ("≤|<=", r"\\le "), ("≥|>=", r"\\ge "), ("∪", r"\\cup ")],
    *[("²", "^2"), ("³", "^3"), (r"\*\*", "^"), ("[×·]", "*"), ("−", "-")],
)
_COMMAND = (
    r"\\(?:[dt]?frac|sqrt|pi|infty|times|cdot|div|pm|[lg]eq?|neq?|cup|cap|in|begin|binom|overline"
    r"|sin|cos|tan|log|ln|exp|alpha|beta|theta|lambda|emptyset|mathbb)(?![a-zA-Z])"
)
_ATOM = (
    r"(?:\\(?:begin|end)\{\w+\}|\\(?!boxed)[a-zA-Z]+|\\[{}\\]|\d+(?:\.\d+|(?:,\d{3})+(?!\d))?"
    r"|(?<!\pL)(?:sqrt|pi)(?!\pL)|(?<=\d)[a-z]{1,2}(?!\pL)|(?<![\pL'’])(?!a \pL\pL)[a-z](?![\pL'’])"
    r"|[-−+/^=<>≤≥×·√π∞∪²³&_!|%]|(?<=[\w)] ?)\*\*?(?= ?[\d(a-z](?!\pL)))"
)
_BRACKETS = rf"(?P<brackets>[(\[{{](?:{_ATOM}|[\s,]|(?&brackets))*+[)\]}}])"
_FORMULA = regex.compile(rf"(?:{_ATOM}|{_BRACKETS})(?: *+(?:{_ATOM}|(?&brackets)))*+")
_NOTATION = regex.compile(rf"{_COMMAND}|[√π∞^]")
_SIGNS = regex.compile(r"[+*=<>≤≥²³]|[a-z] ?[-/]|[-/] ?[a-z]|^[(\[{].*,.*[)\]}]$|^-?\d+/\d{4,}$")
_LONGEST_FORMULA = 1000  # characters
_MOST_FORMULAS = 40
_MOST_BRACKETS = 400  # each that is never closed costs a search to the end


def without_typography(text: str) -> str:
    for pattern, plain in _TYPOGRAPHY:
        text = regex.sub(pattern, plain, text)
    return text.strip()


def is_formula(reference: str) -> bool:
    """Returns whether a reference is mathematics. A score, a date or "F-16" is not."""
    if regex.search(_COMMAND, reference):
        return True
    has_signs = _NOTATION.search(reference) or _SIGNS.search(reference)
    has_terms = regex.search(r"\d|\w ?[-+=^] ?\w|π", reference)
    is_short = len(reference) < _LONGEST_FORMULA
    return bool(has_signs and has_terms and is_short and _FORMULA.fullmatch(reference))


def has_notation(answer: Text) -> bool:
    """Returns whether an answer's numbers can't be read one by one, as those of a root can't."""
    return bool(
        regex.search(r"\\[dt]?frac|\\sqrt|\\pi\b|[√π^]|(?<![/\d])\d{1,3}/\d{4}", answer.text)
    )


def judge_formula(answer: Text, references: list[str], prompt: Text) -> bool | None:
    """Returns whether the formula that the answer gives equals any of the references."""
    if sum(map(answer.text.count, "([{")) > _MOST_BRACKETS:
        return None
    found = [Span(*each.span()) for each in _FORMULA.finditer(answer.text)]
    found = [span for span in found if regex.search(r"[\d\\π∞]|\w.*\w", answer[span])]
    asked = _squeezed(prompt.asked.text)
    own = [
        span
        for span in found
        if _squeezed(answer[span]) not in asked or working.is_put_forward(answer, span)
    ]
    if not own or len(own) > _MOST_FORMULAS:
        return None
    said = tuple(_as_latex(answer[span]) for span in own)
    equal = are_equal(tuple(map(_as_latex, references)), said)
    # A tuple may be given in parts, as "x = 3 and y = 8".
    is_in_parts = len(own) > 1 and not any("," in formula for formula in said)
    if is_in_parts and not any(equal) and any("," in reference for reference in references):
        return None
    pairs = zip(own, equal, strict=True)
    matches = {span: match for span, match in pairs if answer.stance(span, prompt) != "denied"}
    return working.judge_values(answer, matches, prompt)


def _squeezed(text: str) -> str:
    return "".join(text.split())


def _as_latex(formula: str) -> str:
    for pattern, latex in _AS_LATEX:
        formula = regex.sub(pattern, latex, formula)
    return formula
