"""Type II and type III tests of each term."""

import pandas as pd

from followup.design.hypotheses import type_three, type_two
from followup.errors import check_choice
from followup.likelihood.inference import Inference, JointTest
from followup.linalg import triangular_factor


def anova(inference: Inference, kind: int | str) -> pd.DataFrame:
    check_choice("type", kind, (2, 3, "2", "3", "II", "III"))
    design = inference.optimum.objective.model.design
    terms = [term for term in design.model.terms if term.features]
    if kind in (3, "3", "III"):
        hypotheses = [type_three(design, term) for term in terms]
    else:
        factor = triangular_factor(design.X[design.layout.observed])
        hypotheses = [type_two(design, term, factor) for term in terms]
    table = pd.DataFrame([inference.joint_test(L) for L in hypotheses], columns=list(JointTest._fields))
    table.insert(0, "term", [term.name for term in terms])
    return table
