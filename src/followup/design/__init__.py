"""From a formula and a table to validated arrays, patterns of visits and rows of L."""

from followup.design.basis import Basis
from followup.design.design import Design, build_design
from followup.design.estimands import Estimands
from followup.design.formula import Formula, parse_formula
from followup.design.inputs import Inputs, read_inputs
from followup.design.layout import Layout
from followup.design.patterns import Patterns
from followup.design.selection import Exclusions

__all__ = [
    "Basis",
    "Design",
    "Estimands",
    "Exclusions",
    "Formula",
    "Inputs",
    "Layout",
    "Patterns",
    "build_design",
    "parse_formula",
    "read_inputs",
]
