"""`explain`: what a result says, in plain sentences."""

from collections.abc import Mapping, Sequence
from typing import Any

from followup.linalg import one_blas_thread
from followup.present.comparison import Comparison
from followup.present.estimates import quietly
from followup.present.readers import Request
from followup.present.readings.explanation import Explanation
from followup.present.wording import Labels, Units


@one_blas_thread()
def explain(
    result: Any,
    *,
    arm: str | None = None,
    by: str | Sequence[str] | None = None,
    reference: Any = None,
    pairwise: bool = False,
    weights: str = "equal",
    at: Mapping[str, Any] | None = None,
    level: float = 0.95,
    alternative: str = "two-sided",
    adjust: str | None = None,
    family: str = "by",
    labels: Labels = None,
    units: Units = None,
    probabilities: str | Sequence[str] = (),
) -> Explanation:
    """Say what each contrast, coefficient, interval and probability means under the model's own coding.

    Args:
        result: A fit, a posterior, an imputation, its analysis or tipping point, a study, the table of `fit_many`,
            a table of data, or a list of these.
        arm: The variable to contrast. By default, the one subject-level variable with two to six values that
            interacts with the visit; if there is not exactly one, only the coefficients are read. A number
            with many values is contrasted between its quartiles.
        by: The variables at whose values to contrast it; by default the visit, if the arm interacts with it. An
            empty list averages over the visits.
        reference: The level that the others are compared with; by default the first.
        pairwise, weights, at: Which contrasts to read, as in `Fit.contrasts`.
        level: Of the intervals.
        alternative, adjust, family: How to test the contrasts of a fit or an imputation, as in `Fit.contrasts`.
        labels: Names for columns and levels, as in {"panss": "change in PANSS", "Treat=-1": "control"}.
        units: The unit of each column, or one text for the outcome's.
        probabilities: Statements to judge on a posterior's draws, such as "iop < 0".
    """
    asked = Comparison(pairwise, weights, at, alternative, adjust, family)
    with quietly():
        readers = Request(arm, by, reference, level, labels, units, probabilities, asked).readers(result)
        return Explanation(tuple(reading for reader in readers for reading in reader.readings()))
