"""What each fold accepts. This is kept apart from its work so that no check has to load torch.

The work of the fold `name` is in the module `wordfold.compare.folds.name`.
"""

from collections.abc import Mapping
from dataclasses import dataclass

from wordfold.schema.registry import CACHE_RULES, RULES, Registry


@dataclass(frozen=True, kw_only=True)
class FoldSpec:
    help: str
    rules: Registry
    merges: tuple[str, ...]
    unused_settings: tuple[str, ...]  # which are refused unless they have their default
    mend_setting: str  # the setting that takes the mend which `explain` finds
    has_groups_per_head: bool  # if so it reads before it folds, and its results have `cache`
    sees_question: bool  # if not, one fold of a document serves all its questions
    usual_compression: float
    most_compression: int
    slider_label: str  # what the page calls its compression
    slider_step: float
    swept_compressions: tuple[float, ...]
    evaluated_compressions: tuple[float, ...]


DEFAULT_FOLD = "input"
FOLDS = {
    "input": FoldSpec(
        help="merges tokens before the model reads them, which saves reading time and memory",
        rules=RULES,
        merges=("trained", "untrained", "drop"),
        unused_settings=("unfold",),
        mend_setting="groups",
        has_groups_per_head=False,
        sees_question=True,
        usual_compression=1.25,
        most_compression=4,
        slider_label="Tokens per group",
        slider_step=0.05,
        swept_compressions=(1.25, 1.5, 2.0, 2.5, 3.0),
        evaluated_compressions=(1.25, 1.5),
    ),
    "document": FoldSpec(
        help="each head merges what stands before the question, once for any number of questions",
        rules=CACHE_RULES,
        merges=("trained", "drop"),
        unused_settings=("max_group", "groups"),
        mend_setting="unfold",
        has_groups_per_head=True,
        sees_question=False,
        usual_compression=4,
        most_compression=16,
        slider_label="Times smaller",
        slider_step=0.25,
        swept_compressions=(2.0, 4.0, 6.0, 8.0, 16.0),
        evaluated_compressions=(2.0, 4.0, 8.0),
    ),
    "cache": FoldSpec(
        help="each head merges what it has read, which saves more memory, and no reading time",
        rules=CACHE_RULES,
        merges=("trained", "drop"),
        unused_settings=("max_group", "groups"),
        mend_setting="unfold",
        has_groups_per_head=True,
        sees_question=True,
        usual_compression=4,
        most_compression=16,
        slider_label="Times smaller",
        slider_step=0.25,
        swept_compressions=(2.0, 4.0, 6.0, 8.0, 16.0),
        evaluated_compressions=(2.0, 4.0, 8.0),
    ),
}


def spec_of(settings: Mapping[str, object]) -> FoldSpec:
    """Finds the fold of settings that may be unchecked, or saved before there were several."""
    return FOLDS.get(str(settings.get("fold")), FOLDS[DEFAULT_FOLD])


def reads_before_grouping(settings: Mapping[str, object]) -> bool:
    """Says whether the whole model must read the prompt before the groups can be chosen."""
    return spec_of(settings).has_groups_per_head or settings.get("merge") == "drop"
