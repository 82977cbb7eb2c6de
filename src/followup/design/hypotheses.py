"""Linear hypotheses L @ beta = value: written by the user, or those of type II and III tests."""

import ast
from collections.abc import Mapping, Sequence
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd

from followup.design.arithmetic import evaluate, parse_over_names
from followup.design.basis import ESTIMABLE_TOLERANCE
from followup.design.coding import Block, Feature, Term
from followup.design.design import LARGEST, SMALLEST, Design
from followup.design.estimands import Estimands
from followup.design.factors import natural_order
from followup.errors import FormulaError, OptionError, as_list, suggestion
from followup.linalg import Array, independent_columns


def hypothesis(design: Design, statement: Any) -> tuple[Estimands, Array]:
    """Rows of L and the value of each under the hypothesis, from text, a list of texts or a matrix."""
    p = design.model.size
    statement = _by_label(statement, design.terms)
    texts = as_list(statement)
    if texts and all(isinstance(text, str) for text in texts):
        parsed = [(text, _read_equations(text, design.terms)) for text in texts]
        rows = np.vstack([equations for _, equations in parsed])
        L, value = rows[:, :p], rows[:, p]
        names = [
            text if len(rows) == 1 else f"{text} [{index + 1}]" for text, rows in parsed for index in range(len(rows))
        ]
    else:
        try:
            L = np.atleast_2d(np.array(statement, dtype=float))
        except (TypeError, ValueError):
            L = np.empty((0, 0))
        if L.ndim != 2 or L.shape[1] != p or not len(L) or not np.isfinite(L).all():
            raise OptionError(f"A hypothesis is text, or a matrix of numbers with {p} columns, one for each term.")
        value, names = np.zeros(len(L)), [f"row {index + 1}" for index in range(len(L))]
    sizes = np.abs(np.column_stack([L, value]))
    if not ((sizes == 0) | ((sizes > SMALLEST) & (sizes < LARGEST))).all():
        raise FormulaError("The hypothesis divides by zero, or holds a number that is too large or too small.")
    if not L.any(axis=1).all():
        raise FormulaError(f"The hypothesis {names[np.argmin(L.any(axis=1))]!r} does not depend on any coefficient.")
    return Estimands([("hypothesis", names)], L, np.zeros(len(L), dtype=np.intp), design.basis.estimable(L)), value


def _by_label(statement: Any, terms: Sequence[str]) -> Any:
    """Weights that are labelled by term are matched by label, with zero for the terms that they leave out."""
    if isinstance(statement, Mapping | pd.Series):
        statement = pd.Series(statement).to_frame().T
    if not isinstance(statement, pd.DataFrame):
        return statement
    if isinstance(statement.columns, pd.RangeIndex):
        return statement.to_numpy()
    for label in statement.columns:
        if label not in terms or not statement.columns.is_unique:
            raise OptionError(f"The hypothesis must name each term once, and has {label!r}. {suggestion(label, terms)}")
    return statement.reindex(columns=list(terms), fill_value=0).to_numpy()


def _read_equations(text: str, terms: Sequence[str]) -> Array:
    """Rows [L, value] of "a + 2*b = 1, c = d". A side without `=` is compared with zero."""
    tree = parse_over_names(text, terms, "hypothesis")
    rows = []
    for part in tree.elts if isinstance(tree, ast.Tuple) and tree.elts else [tree]:
        sides = [part, ast.Constant(0)]
        if isinstance(part, ast.Compare):
            if not all(isinstance(op, ast.Eq) for op in part.ops):
                raise FormulaError(f"Write {text!r} with =, and ask for a one-sided test with alternative=.")
            sides = [part.left, *part.comparators]
        with np.errstate(all="ignore"):
            forms = np.array([_linear_form(side, len(terms), text) for side in sides])
            rows.extend(forms[:-1] - forms[1:])
    equations = np.array(rows)
    equations[:, -1] = 0.0 - equations[:, -1]
    return equations


def _linear_form(node: ast.expr, p: int, text: str) -> Array:
    """The multiple of each coefficient, followed by the constant."""
    match node:
        case ast.Name(id=name) if name[1:].isdigit():
            return np.eye(1, p + 1, int(name[1:]))[0]
        case ast.UnaryOp(op=ast.USub() | ast.UAdd() as op, operand=operand):
            return _linear_form(operand, p, text) * (-1 if isinstance(op, ast.USub) else 1)
        case ast.BinOp(op=ast.Add() | ast.Sub() | ast.Mult() | ast.Div() as op):
            left, right = _linear_form(node.left, p, text), _linear_form(node.right, p, text)
            if isinstance(op, ast.Add | ast.Sub):
                return left + right if isinstance(op, ast.Add) else left - right
            if not right[:p].any():
                return left * right[p] if isinstance(op, ast.Mult) else left / right[p]
            if not left[:p].any() and isinstance(op, ast.Mult):
                return left[p] * right

    def refuse(_: int) -> None:
        raise FormulaError(f"The hypothesis {text!r} is not linear. Add terms up, and multiply them by numbers only.")

    if isinstance(node, ast.BinOp) and not isinstance(node.op, ast.Pow):
        refuse(0)
    return np.eye(1, p + 1, p)[0] * evaluate(node, refuse, text)


def type_three(design: Design, term: Term) -> Array:
    """The term's effects, averaged with equal weights over the other factors, with other covariates at zero."""
    effects = [effect for effect in term.effects if effect or term.numeric]  # the grand mean is never tested
    rows = [np.hstack([_effect_of(block, effect, term) for block in design.model.blocks]) for effect in effects]
    return _estimable_part(design, np.vstack(rows) if rows else np.zeros((0, design.model.size)))


def _effect_of(block: Block, effect: frozenset[Feature], term: Term) -> Array:
    """How a block's coefficients enter one sum-to-zero effect: (rows of the effect, columns of the block)."""
    tested = [feature for feature in term.features if feature in effect or feature.levels is None]
    height = int(np.prod([feature.width - (feature.levels is not None) for feature in tested]))
    width = block.columns.stop - block.columns.start
    numeric = {feature for feature in block.features if feature.levels is None}
    if numeric != term.numeric or not effect <= set(block.features) or not height * width:
        return np.zeros((height, width))
    pieces: list[Any] = []
    for feature, reduced in zip(block.features, block.reduced, strict=True):
        coding = np.eye(feature.width)[:, int(reduced) :]
        if feature.levels is not None and feature in effect:
            # Leaving out a level chosen by its label makes the df the same under any reference level.
            order = [feature.levels.index(level) for level in natural_order(feature.levels)[:-1]]
            coding = (coding - coding.mean(axis=0))[order]
        elif feature.levels is not None:
            coding = coding.mean(axis=0, keepdims=True)
        pieces.append(coding)
    product = reduce(np.kron, pieces[::-1]).reshape(*(len(piece) for piece in pieces[::-1]), width)
    axes = [len(pieces) - 1 - block.features.index(feature) for feature in tested]
    return np.moveaxis(product, axes, range(len(axes))).reshape(height, width)


def _estimable_part(design: Design, L: Array) -> Array:
    if design.basis.estimable(L).all():
        return L
    L = L / np.abs(L / design.basis.column_size).max(axis=1, keepdims=True)
    left, singular, _ = np.linalg.svd(design.basis.undetermined(L))
    return left[:, np.count_nonzero(singular > ESTIMABLE_TOLERANCE) :].T @ L


def type_two(design: Design, term: Term, factor: Array) -> Array:
    """The term adjusted for all that do not contain it. `factor` has the cross-products of X."""
    own, others = [], []
    for member in design.model.terms:
        contains = member.numeric == term.numeric and set(term.features) <= set(member.features)
        columns = [index for block in member.blocks for index in range(block.columns.start, block.columns.stop)]
        if member is term:
            own += columns
        elif not contains:
            others += columns
    adjust = factor[:, others]
    if frozenset() in term.effects and not term.numeric:
        adjust = np.column_stack([adjust, factor[:, term.blocks[0].columns].sum(axis=1)])  # the implicit intercept
    both = np.column_stack([adjust, factor[:, own]])
    kept = independent_columns(both, ESTIMABLE_TOLERANCE)
    first = int(np.searchsorted(kept, adjust.shape[1]))
    Q, R = np.linalg.qr(both[:, kept])
    L = np.linalg.solve(R[first:, first:], Q[:, first:].T @ factor)
    L[:, others] = 0
    return L
