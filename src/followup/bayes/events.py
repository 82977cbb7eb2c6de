"""Statements about the parameters, such as `iop < 0`, judged in every draw."""

import ast
from typing import Any

import numpy as np

from followup.bayes.parameters import Parameters
from followup.design.arithmetic import check_text, evaluate, parse_over_names
from followup.errors import FormulaError
from followup.linalg import Array


def evaluate_event(parameters: Parameters, text: str) -> tuple[Array, list[str]]:
    """Whether the statement holds in each draw, and the parameters that it names."""
    check_text(text, "statement")
    # The main names are there to be suggested in place of an unknown one.
    names = list(dict.fromkeys([*parameters.mentioned_in(text), *parameters.main]))
    tree = parse_over_names(text, names, "statement")
    used: dict[str, Array] = {}

    def value_of(index: int) -> Array:
        if names[index] not in used:
            used[names[index]] = parameters[names[index]]
        return used[names[index]]

    def compute(node: ast.expr) -> Any:
        return evaluate(node, value_of, text)

    for comparison in _comparisons(tree, text):
        if any(isinstance(op, ast.Eq | ast.NotEq) for op in comparison.ops):
            raise FormulaError(
                f"{text!r} tests equality, but a continuous parameter has no chance of any exact value. "
                'Give a range instead, as in "abs(x) < 0.1".'
            )
        for side in (comparison.left, *comparison.comparators):
            # A comparison with NaN is false, which would pass for an answer.
            if (undefined := np.isnan(compute(side)).mean()) > 0:
                raise FormulaError(
                    f"{text!r} is undefined in {100 * undefined:.3g}% of the draws, as the logarithm or root of a "
                    "negative number is. Restate it so that it has a value in every draw."
                )
    holds = compute(tree)
    if not used:
        raise FormulaError(f"{text!r} names no parameter. Write a statement such as {_example(parameters)}.")
    return holds, list(used)


def _comparisons(node: ast.expr, text: str) -> list[ast.Compare]:
    """Every comparison in a statement, which must consist of comparisons joined by and, or and not."""
    match node:
        case ast.Compare():
            return [inner for inner in ast.walk(node) if isinstance(inner, ast.Compare)]
        case ast.BoolOp(values=values):
            return [comparison for value in values for comparison in _comparisons(value, text)]
        case ast.UnaryOp(op=ast.Not(), operand=operand):
            return _comparisons(operand, text)
    raise FormulaError(f'{text!r} is not true or false. Compare each quantity with something, as in "x < 0".')


def _example(parameters: Parameters) -> str:
    return f'"{parameters.sampled[0]} < 0"'
