"""Takes the reference out of what a file gives for it: a worked solution, or an assertion."""

import regex

# How a worked solution marks its result: GSM8K's "#### 8", and MATH's "\boxed{8}" or "\boxed 8".
_RESULT = regex.compile(
    r"""(?<!\S)\#\#\#\#\ *(?P<result>[-$]?\d\S{0,80}+\ *+$|\S.{0,80}+\Z)
      | \\(?:boxed|fbox)(?:
            \ *\{(?P<result>(?:[^{}]|\{(?:[^{}]|\{(?:[^{}]|\{[^{}]*+\})*+\})*+\})++)\}
          | \ +(?P<result>[^\s${]+?)(?=\.?(?:[\s$]|\Z))
        )""",
    regex.M | regex.X,
)


def final_answer(reference: str) -> str:
    """Returns the marked result of a worked solution, and any other reference as it is."""
    results = [found["result"] for found in _RESULT.finditer(reference.strip())]
    return (results[-1] if results else reference).strip()
