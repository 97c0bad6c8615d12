"""A run's files: prompts to use as they are, passages to write examples from, and references."""

import hashlib
import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from random import Random
from typing import Any

from wordfold.io.console import Progress
from wordfold.io.prompts.reader import NO_CHOICES, read_file
from wordfold.io.prompts.rows import Choices, Row
from wordfold.io.storage import as_line, write_atomically
from wordfold.model.loading import Model
from wordfold.schema.conversation import Conversation
from wordfold.schema.errors import Refusal
from wordfold.train.examples import Example, Reference, longest_prompt, references_in, tokenize
from wordfold.train.recipe import Recipe
from wordfold.train.synthesis import Writer, Written, passages_in
from wordfold.train.teacher import Teacher


class Sources:
    """A file that is named twice counts twice."""

    def __init__(
        self,
        prompts: Sequence[Path],
        passages: Sequence[Path],
        choices: Choices = NO_CHOICES,
        references: Sequence[Path] = (),
    ) -> None:
        self._prompts, self._passages, self._references = prompts, passages, references
        paths = dict.fromkeys([*prompts, *passages, *references])
        readings = {path: read_file(path, choices) for path in paths}
        self.how_read = [reading.describe() for reading in readings.values()]
        self._rows = {
            path: [row.joined() for row in reading.good_rows()]
            for path, reading in readings.items()
        }
        self._chosen = {name: value for name, value in vars(choices).items() if value is not None}
        self._pools = {path: self._passages_of(path) for path in dict.fromkeys(passages)}

    def describe(self) -> list[dict[str, Any]]:
        return [
            {
                "file": path.name,
                "sha256": hashlib.sha256(path.read_bytes()).hexdigest(),
                "prompts": len(rows),
                "turns": self._prompts.count(path),
                "turns_as_passages": self._passages.count(path),
                **(
                    {"turns_as_references": turns}
                    if (turns := self._references.count(path))
                    else {}
                ),
                **self._chosen,  # another column of the same file is other data
            }
            for path, rows in self._rows.items()
        ]

    def prompts(self) -> list[Row]:
        return [row for path in self._prompts for row in self._rows[path]]

    def passages(self) -> list[str]:
        return [text for path in self._passages for text in self._pools[path]]

    def examples(
        self, teacher: Teacher, recipe: Recipe, kept: Path, progress: Progress
    ) -> list[Example]:
        """The written ones are `kept` in a prompt file, to resume from and to read."""
        named = [(path.name, self._rows[path]) for path in self._prompts]
        if self._passages:
            if not kept.exists():
                writer = Writer(teacher, self.passages(), recipe.seed)
                write_atomically(kept, map(as_line, writer.write(recipe.lessons, progress)))
            written = map(json.loads, kept.read_bytes().splitlines())
            named.append((kept.name, as_rows(written)))
        rng, examples, longest = Random(recipe.seed), [], longest_prompt(teacher.model)
        for name, rows in named:
            usable = tokenize(teacher.model, rows, rng)
            if not usable:
                raise Refusal(f"{name} has no prompt of 2 to {longest:,} tokens.")
            if len(usable) < len(rows):
                progress(
                    f"{name}: {len(rows) - len(usable):,} of its {len(rows):,} prompts are left "
                    f"out, since an example has 2 to {longest:,} tokens"
                )
            examples += usable
        return examples

    def references(self, model: Model, recipe: Recipe, progress: Progress) -> list[Reference]:
        rng, references = Random(recipe.seed), []
        for path in self._references:
            rows = self._rows[path]
            found = references_in(model, rows, rng)
            if not found:
                raise Refusal(f"{path.name} has no answer that stands word for word in its prompt.")
            progress(f"{path.name}: {len(found):,} of its {len(rows):,} prompts hold their answer")
            references += found
        return references

    def _passages_of(self, path: Path) -> list[str]:
        found = passages_in(row.conversation.prompt for row in self._rows[path])
        if not found:
            raise Refusal(f"{path.name} has no passages: all of its text is questions.")
        return found


def as_rows(written: Iterable[Written]) -> list[Row]:
    return [
        Row(line, Conversation(each["prompt"]), (), each.get("settings", {}))
        for line, each in enumerate(written, 1)
    ]
