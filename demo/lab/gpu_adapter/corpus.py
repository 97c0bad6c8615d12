"""Writes and answers all of a run's examples before it trains, a volume at a time."""

from random import Random

from wordfold.io.console import Progress
from wordfold.train.examples import Example, answered, answers_to, tokenize
from wordfold.train.sources import Sources, as_rows
from wordfold.train.synthesis import Writer
from wordfold.train.teacher import Teacher

_SHARES = 4  # of the prompt files; each of the first volumes takes one


def write_examples(
    teacher: Teacher, sources: Sources, volumes: int, lessons: int, progress: Progress
) -> list[Example]:
    """Each volume has about `lessons` written prompts, on old passages and on new ones."""
    writer = Writer(teacher, sources.passages(), seed=0)
    from_files = sources.prompts()
    Random(0).shuffle(from_files)
    examples = []
    for volume in range(volumes):
        rng = Random(volume)
        writer.add_passages(lessons)
        rows = as_rows(writer.write(lessons, progress))
        if volume < _SHARES:
            rows += from_files[volume::_SHARES]
        prompts = tokenize(teacher.model, rows, rng)
        progress(f"Volume {volume + 1}: answering the {len(prompts):,} of {len(rows):,} that fit")
        examples += answered(teacher.model, prompts, answers_to(teacher, prompts, rng), rng)
    Random(0).shuffle(examples)
    return examples
