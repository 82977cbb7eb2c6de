"""One replicate of a study: its random numbers, its trial and its analysis."""

from dataclasses import dataclass

import numpy as np

from followup.design.factors import Column
from followup.errors import FollowupError, FormulaError, LimitError, MissingExtraError, OptionError
from followup.simulation.analyses import Analysis
from followup.simulation.questions import Answer
from followup.simulation.source import Source


def _seeds(seed: int, source: Source, replicate: int, use: int) -> np.random.SeedSequence:
    """A replicate's numbers depend on nothing else: not on the worker, the other sizes or the number of replicates."""
    return np.random.SeedSequence(seed, spawn_key=(int(source.sizes.sum()), replicate, use))


def draw_replicate(seed: int, source: Source, replicate: int) -> dict[str, Column]:
    return source.draw(np.random.default_rng(_seeds(seed, source, replicate, 0)))


@dataclass(frozen=True, eq=False)
class Replicator:
    """Called with 0, 1, 2, ..., which run through the sizes in turn, so that any stretch takes equally long."""

    sources: tuple[Source, ...]
    analyses: tuple[Analysis, ...]
    seed: int

    def __call__(self, index: int) -> Answer:
        replicate, size = divmod(index, len(self.sources))
        source = self.sources[size]

        def analysis_seed() -> int:
            return int(_seeds(self.seed, source, replicate + 1, 1).generate_state(1)[0])

        columns = draw_replicate(self.seed, source, replicate + 1)
        try:
            return self.analyses[size](source, columns, analysis_seed)
        except (FormulaError, LimitError, MissingExtraError, OptionError) as error:
            if index == 0:  # the request is at fault, and not one trial's data
                raise
            return Answer(reason=str(error))
        except Exception as error:
            return Answer(reason=str(error) if isinstance(error, FollowupError) else f"{type(error).__name__}: {error}")
