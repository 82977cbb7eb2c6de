"""What each strategy assumes of a subject's means and covariance (Carpenter, Roger and Kenward, 2013)."""

from typing import Any

import numpy as np

from followup.errors import OptionError, suggestion
from followup.linalg import Array

STRATEGIES = {
    "missing-at-random": "After the event, subjects go on like similar subjects of their own arm.",
    "jump-to-reference": "From the event on, subjects have the reference arm's means: any benefit is lost at once.",
    "copy-reference": "Subjects with an event go on as if they had been in the reference arm all along.",
    "copy-increments": "Subjects keep what they gained before the event, and then change as the reference arm does.",
    "last-mean": "From the event on, subjects stay at their own arm's mean of the last visit before it.",
}
NAMES = tuple(STRATEGIES)
AT_RANDOM, JUMP, COPY, INCREMENTS, LAST_MEAN = range(len(NAMES))
_SHORT = {"mar": AT_RANDOM, "jr": JUMP, "j2r": JUMP, "jtr": JUMP, "cr": COPY, "cir": INCREMENTS, "lmcf": LAST_MEAN}
_NUMBERS = {name: number for number, name in enumerate(NAMES)} | _SHORT


def is_strategy(name: Any) -> bool:
    return _key(name) in _NUMBERS


def _key(name: Any) -> str:
    return "-".join(str(name).casefold().replace("_", " ").split())


def find_strategy(name: Any) -> int:
    """A strategy's number, from its name or its usual abbreviation."""
    if not is_strategy(name):
        raise OptionError(f"There is no strategy {name!r}. {suggestion(name, NAMES)}")
    return _NUMBERS[_key(name)]


def uses_reference(strategy: Array) -> Array:
    return (strategy != AT_RANDOM) & (strategy != LAST_MEAN)


def assumed_design(own: Array, reference: Array, strategy: Array, event: Array) -> Array:
    """Each strategy's means are linear in beta, so it has a design matrix of its own: (n, K, p).

    `own` and `reference` are the subjects' designs in their own arm and in the reference arm, and `event` is the
    first visit affected.
    """
    subjects, last = np.arange(len(own)), np.clip(event - 1, 0, None)
    own_last = own[subjects, last][:, None]
    gained = (own_last - reference[subjects, last][:, None]) * (event > 0)[:, None, None]
    after = np.arange(own.shape[1]) >= event[:, None]
    design = own.copy()
    for number, visits, rows in [
        (JUMP, after, reference),
        (COPY, True, reference),
        (INCREMENTS, after, reference + gained),
        (LAST_MEAN, after, own_last),
    ]:
        np.copyto(design, rows, where=((strategy == number)[:, None] & visits)[..., None])
    return design


def spliced_covariance(own: Array, reference: Array, event: int) -> Array:
    """The own arm's covariance before the event, and the reference arm's regression on the past after it.

    The Cholesky factors of both, (B, K, K), give y = L z visit by visit. Later visits keep the reference's
    innovations and its slopes on the earlier ones, L21 inv(L11), while the earlier ones vary as in the own arm.
    """
    factor, early = np.linalg.cholesky(reference), np.linalg.cholesky(own[:, :event, :event])
    factor[:, :, :event] = factor[:, :, :event] @ np.linalg.solve(factor[:, :event, :event], early)
    return factor @ factor.mT
