"""Prompt and settings -> relations -> groups -> the grouped lane's input."""

from dataclasses import dataclass
from typing import Any

from torch import Tensor

from wordfold.base import limits
from wordfold.base.errors import Refusal
from wordfold.base.formats import RESULT_FORMAT
from wordfold.grouping import groups as grouping
from wordfold.grouping import relations
from wordfold.grouping.groups import Group, Starts
from wordfold.grouping.heatmap import heatmap
from wordfold.merging import checkpoint
from wordfold.merging.checkpoint import Checkpoint
from wordfold.merging.merge import Input, merged_input
from wordfold.merging.pair_features import describe_pairs
from wordfold.merging.risk import CROWDING
from wordfold.merging.store import StoredAdapter
from wordfold.model.model import Model
from wordfold.model.tokenizer import Prompt
from wordfold.schema.conversation import Conversation
from wordfold.schema.settings import Settings

_MOST_RELATIONS = 50_000


@dataclass(frozen=True)
class Request:
    prompt: Prompt
    settings: Settings


@dataclass(frozen=True)
class Folding:
    """A model with its way of merging: untrained, through an adapter, or by a checkpoint."""

    model: Model
    adapter: StoredAdapter | None = None
    checkpoint: Checkpoint | None = None

    def describe(self) -> dict[str, Any]:
        network = self.model.network
        merge = "checkpoint" if self.checkpoint else "trained" if self.adapter else "untrained"
        return {
            "name": self.model.name,
            "merge": merge,
            "parameters": self.model.parameters,
            "revision": self.model.revision,
            "adapter": self.adapter.digest if self.adapter else None,
            "layers": network.arch.layers,
            "heads": network.arch.heads,
            "device": network.device,
            "precision": network.kernel.name,
        }

    def request(self, prompt: object, settings: object) -> Request:
        """Check everything that can be checked without running the model."""
        conversation, checked = Conversation.parse(prompt), Settings.parse(settings)
        template = None
        if self.checkpoint:
            if conversation.history:
                raise Refusal("A checkpoint takes one prompt, without earlier turns.")
            given = settings if isinstance(settings, dict) else {}
            checked, template = Settings.parse(checkpoint.fix_settings(given)), checkpoint.TEMPLATE
        encoded = self.model.tokenizer.encode(conversation, checked, template)
        typed, total = len(encoded.user), len(encoded.tokens)
        limit = min(limits.PROMPT_TOKENS, self.model.network.arch.positions - 1)
        if total > limit:
            raise Refusal(
                f"The prompt has {typed:,} tokens ({total:,} with the template); "
                f"the limit is {limit:,}. Nothing was cut: shorten it and try again."
            )
        return Request(encoded, checked)

    def fold(self, request: Request) -> tuple[list[Group], dict[str, Any]]:
        """The groups, and the result as far as `compression`."""
        prompt, settings = request.prompt, request.settings
        masked = settings.rule != "relations"
        embeddings = self.model.network.embed(prompt.ids)
        attention = relations.mean_attention(self.model.first_layer, embeddings, masked)
        groups = grouping.groups_from(self._starts(request, attention))
        user = prompt.user
        held = sum(g.tokens.start < user.stop and user.start < g.tokens.stop for g in groups)
        listed = relations.list_relations(attention, settings.threshold, _MOST_RELATIONS)
        notes = list(prompt.notes)
        aims = settings.rule in ("attention", "random") and not settings.groups
        if aims and len(user) / held < settings.compression - 1e-9:
            notes.append(
                f"Reached {len(user) / held:.2f}×, short of the {settings.compression:g}× asked: "
                "no other pair can join. Digits and line breaks stay unmerged, and a group holds "
                f"{settings.max_group} tokens at most."
            )
        if len(listed) == _MOST_RELATIONS:
            notes.append(f"Only the strongest {_MOST_RELATIONS:,} relations are listed.")
        conversation = prompt.conversation
        return groups, {
            "format": RESULT_FORMAT,
            "prompt": conversation.prompt,
            **({"messages": conversation.messages()} if conversation.history else {}),
            "settings": settings.as_json(),
            "model": self.describe(),
            "notes": notes,
            "tokens": [dict(vars(token)) for token in prompt.tokens],
            "groups": [
                {
                    "tokens": list(group.tokens),
                    "text": "".join(prompt.tokens[i].text for i in group.tokens),
                    "reason": group.reason,
                }
                for group in groups
            ],
            "relations": listed,
            "attention": heatmap(attention, masked),
            "compression": {"tokens": len(user), "groups": held, "ratio": len(user) / held},
        }

    def grouped_input(self, ids: list[int], groups: list[Group]) -> Input:
        if self.checkpoint:
            return self.checkpoint.input(self.model, ids, groups)
        adapter = self.adapter.module if self.adapter else None
        return merged_input(self.model.network, ids, groups, adapter)

    def _starts(self, request: Request, attention: Tensor) -> Starts:
        prompt, settings, tokenizer = request.prompt, request.settings, self.model.tokenizer
        if settings.groups:
            return grouping.by_hand(prompt, settings.groups, settings.max_group)
        if settings.rule == "none":
            return grouping.ungrouped(prompt)
        fixed, max_group = grouping.frame(prompt), settings.max_group
        if settings.rule == "words":
            return grouping.by_words(prompt, tokenizer, fixed, max_group)
        if settings.rule == "relations":
            if self.checkpoint:
                fixed, max_group = ["the text begins here", *[None] * len(fixed[1:])], len(fixed)
            has_relation = relations.related(attention, settings.threshold).any(1).tolist()
            return grouping.by_words(prompt, tokenizer, fixed, max_group, has_relation)
        starts = self._by_attention(request, relations.neighbour_shares(attention))
        if settings.rule == "random":
            return grouping.at_random(prompt, settings, joins=starts.count(None))
        return starts

    def _by_attention(self, request: Request, shares: Tensor) -> Starts:
        prompt, settings = request.prompt, request.settings
        why = [
            f"other pairs scored higher: this token gives {share:.0%} of its nearby attention "
            "to the one before it"
            for share in shares.tolist()
        ]
        if not self.adapter:
            return grouping.by_score(prompt, settings, shares.tolist(), why)
        ids, features = describe_pairs(prompt, shares)
        risks = self.adapter.module.risk.risks(ids, self.model.network.embed(ids), features)
        risks /= risks[prompt.user.start : prompt.user.stop].median()
        why = [
            f"{text}, and joining them is estimated to be {risk:.2f}× as risky as a typical pair"
            for text, risk in zip(why, risks.tolist(), strict=True)
        ]
        return grouping.by_score(prompt, settings, (shares / risks).tolist(), why, CROWDING)
