"""A loaded model with what folds for it, and the steps that every fold shares."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import cast

import numpy as np
from torch import Tensor

from wordfold.engine.job import Routine
from wordfold.fold.cache.source import ForecasterSource
from wordfold.fold.input import checkpoint, grouping, relations
from wordfold.fold.input.checkpoint import Checkpoint
from wordfold.fold.input.groups import Group, Protected
from wordfold.fold.input.merge import Layout, MergedInput, last_tokens_only, merged_input
from wordfold.fold.input.store import StoredAdapter
from wordfold.model.loading import Model
from wordfold.model.network import Input, Memory
from wordfold.schema import limits
from wordfold.schema import result as stored
from wordfold.schema.conversation import Conversation
from wordfold.schema.errors import Refusal, quote
from wordfold.schema.result import RESULT_FORMAT, Compression, GroupsResult, Merge, ModelFacts
from wordfold.schema.settings import Settings
from wordfold.text.chat import begins_thinking
from wordfold.text.tokenizer import Prompt

_MOST_RELATIONS = 50_000
_NOTHING_FOLDED = "Nothing is folded, so every token keeps a position of its own."


@dataclass(frozen=True)
class Request:
    """A prompt and its settings, both checked."""

    prompt: Prompt
    settings: Settings
    thinks: bool = False  # by the switch, or because the template leaves it no choice

    @property
    def is_masked(self) -> bool:
        return self.settings.rule != "relations"  # the original rule also looks ahead


@dataclass(frozen=True)
class Folding:
    """A model with what folds for it: an adapter or a checkpoint, if any, and a forecaster."""

    model: Model
    adapter: StoredAdapter | None = None
    checkpoint: Checkpoint | None = None
    forecaster: ForecasterSource | None = None

    def describe(self, asked: str = "trained") -> ModelFacts:
        """Returns the facts about the model that a result holds. `asked` is the setting `merge`."""
        network = self.model.network
        merge = cast(Merge, "untrained" if asked == "trained" and not self.adapter else asked)
        facts: ModelFacts = {
            "name": self.model.name,
            "merge": "checkpoint" if self.checkpoint else merge,
            "parameters": self.model.parameters,
            "revision": self.model.revision,
            "adapter": self.adapter.digest if self.adapter else None,
            "layers": network.arch.layers,
            "heads": network.arch.heads,
            "kv_heads": network.arch.kv_heads,
            "head_dim": network.arch.head_dim,
            "device": network.device,
            "precision": network.kernel.name,
        }
        if network.arch.memory:
            facts["memory"] = network.memory is not None
        return facts

    def has_made(self, facts: Mapping[str, object], with_groups: bool = True) -> bool:
        """Says whether a result's `model` is this one, and if asked, whether it merges alike."""
        own = self.describe()
        if any(facts.get(key) != own.get(key) for key in ("name", "memory")):
            return False
        same_reader = (facts.get("merge") == "checkpoint") == bool(self.checkpoint)
        return not with_groups or (same_reader and facts.get("adapter") == own["adapter"])

    def tokenize(self, prompt: object, settings: object) -> Request:
        """Applies the chat template, and checks all that can be checked without a pass."""
        conversation = Conversation.parse(prompt)
        checked = Settings.parse(settings)
        if self.checkpoint:
            request = self._for_checkpoint(conversation, settings)
        else:
            tokenizer = self.model.tokenizer
            encoded = tokenizer.encode(conversation, checked)
            is_switched_on = checked.thinking and tokenizer.can_think and not checked.raw
            thinks = is_switched_on or begins_thinking(encoded.generation_prompt)
            request = Request(encoded, Settings.parse(settings, thinks=thinks), thinks)
        self._check_embedded(request.prompt)
        self._check_length(request)
        return request

    def ids_before_question(self, request: Request) -> list[int]:
        """Returns the ids that no last question changes, or none if the user gave no such text."""
        settings = request.settings
        if not (
            settings.document.strip() or settings.system or request.prompt.conversation.history
        ):
            return []
        return self.model.tokenizer.ids_before_question(request.prompt, settings)

    def first_attention(self, request: Request) -> Routine[Tensor]:
        """Works out the first layer's attention, averaged over its heads: [tokens, tokens]."""
        network = self.model.network
        states = network.with_positions(network.tokens(request.prompt.ids))
        return relations.mean_attention(self.model.first_layer, states, request.is_masked)

    def grouped_input(self, ids: list[int], groups: list[Group], how: str = "trained") -> Input:
        """Gives each group one vector and one position. `how` is the setting `merge`."""
        if self.checkpoint:
            return self.checkpoint.input(self.model, ids, groups)
        layout = Layout.of(np.array(ids), grouping.joined_tokens(groups), [len(ids)])
        return self.merge(layout, how)

    def merge(self, layout: Layout, how: str = "trained") -> MergedInput:
        """Merges the groups of one or several sequences. `how` is the setting `merge`."""
        network = self.model.network
        if how == "drop":
            return last_tokens_only(network.embed, layout, network.device)
        adapter = self.adapter.module if self.adapter and how == "trained" else None
        return merged_input(network.embed, layout, adapter, network.device)

    @property
    def has_scorer(self) -> bool:
        return self.adapter is not None and self.adapter.module.has_scorer

    def describe_groups(
        self,
        request: Request,
        attention: Tensor,
        *,
        groups: list[stored.Group],
        credit: str,
        compression: Compression,
        notes: Iterable[str],
        protected: Protected,
    ) -> GroupsResult:
        """Builds the part of a result that needs no answer, around what a fold has chosen."""
        prompt = request.prompt
        listed = relations.list_relations(attention, request.settings.threshold, _MOST_RELATIONS)
        all_notes = [
            *prompt.notes,
            *_memory_notes(self.model.network.memory),
            *notes,
            *_missing_notes(protected.missing),
        ]
        if len(listed) == _MOST_RELATIONS:
            all_notes.append(f"Only the strongest {_MOST_RELATIONS:,} relations are listed.")
        result: GroupsResult = {
            "format": RESULT_FORMAT,
            "prompt": prompt.conversation.prompt,
            "messages": prompt.conversation.messages(),
            "settings": request.settings.as_json(),
            "model": self.describe(request.settings.merge),
            "notes": all_notes,
            "tokens": [{"id": t.id, "text": t.text, "role": t.role} for t in prompt.tokens],
            "groups": groups,
            "chosen_by": _NOTHING_FOLDED if compression["ratio"] == 1 else credit,
            "relations": listed,
            "attention": relations.heatmap(attention, request.is_masked),
            "compression": compression,
        }
        if not prompt.conversation.history:
            del result["messages"]
        as_read = "".join(prompt.tokens[place].text for place in prompt.user)
        if as_read != result["prompt"]:
            result["prompt_as_read"] = as_read
        return result

    def _for_checkpoint(self, conversation: Conversation, settings: object) -> Request:
        """Tokenizes with the template and the settings that a checkpoint was trained on."""
        if conversation.history:
            raise Refusal("A checkpoint takes one prompt, without earlier turns.")
        given = settings if isinstance(settings, dict) else {}
        fixed = Settings.parse(checkpoint.fix_settings(given))
        encoded = self.model.tokenizer.encode(conversation, fixed, checkpoint.TEMPLATE)
        return Request(encoded, fixed)

    def _check_length(self, request: Request) -> None:
        prompt = request.prompt
        typed = len(prompt.user)
        total = len(prompt.tokens)
        limit = min(limits.PROMPT_TOKENS, self.model.network.arch.positions - 1)
        if total > limit:
            besides = "memory" if self.model.network.memory else "template"
            subject = "The prompt has"
            if request.settings.document and prompt.conversation.history:
                besides = "document and the earlier turns"
            elif request.settings.document:
                subject = "The document and the prompt have"
            in_all = f" ({total:,} with the {besides})" if total > typed else ""
            raise Refusal(
                f"{subject} {typed:,} tokens{in_all}; "
                f"the limit is {limit:,}. Nothing was cut: shorten it and try again."
            )

    def _check_embedded(self, prompt: Prompt) -> None:
        for token in prompt.tokens:
            if token.role != "memory" and token.id >= self.model.network.arch.vocabulary:
                raise Refusal(
                    f"The model has no embedding for its tokenizer's token {quote(token.text)}. "
                    "After add_tokens, call resize_token_embeddings and save the model again."
                )


def _memory_notes(memory: Memory | None) -> Iterator[str]:
    if not memory:
        return
    yield (
        "Before the prompt the model reads its memory: persistent vectors, the same for every "
        "prompt, then one retrieved for this prompt. Both answers share them, and the input "
        "fold never merges them."
    )
    if not memory.is_constant:
        yield (
            "This memory's rows differ. Wordfold retrieves once, from the prompt; the original "
            "model retrieves again at each step, so its answer may differ from these."
        )


def _missing_notes(missing: list[str]) -> Iterator[str]:
    if missing:
        listed = ", ".join(map(quote, missing))
        yield f"Not in the prompt as whole words, so there is nothing to keep unmerged: {listed}."
