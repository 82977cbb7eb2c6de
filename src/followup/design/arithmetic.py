"""Arithmetic that users write as text. It is walked node by node here and never handed to Python's eval."""

import ast
import operator
import re
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from followup.errors import FollowupError, FormulaError, suggestion

MAX_CHARACTERS = 20_000
MAX_DEPTH = 200

NUMBER = r"(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"
NAME = r"\.?[^\W\d][\w.]*"

_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: operator.pow,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.And: np.logical_and,
    ast.Or: np.logical_or,
    ast.Not: np.logical_not,
}
_R_SPELLINGS = {"^": "**", "&": " and ", "|": " or ", "!": " not "}

MATH: dict[str, Callable[..., Any]] = {
    "abs": lambda x: np.abs(x),
    "exp": lambda x: np.exp(x),
    "log": lambda x, base=np.e: np.log(x) / np.log(base),
    "log10": lambda x: np.log10(x),
    "log1p": lambda x: np.log1p(x),
    "log2": lambda x: np.log2(x),
    "pmax": lambda x, y: np.maximum(x, y),
    "pmin": lambda x, y: np.minimum(x, y),
    "sqrt": lambda x: np.sqrt(x),
}


def check_text(text: Any, what: str) -> None:
    if not isinstance(text, str) or not text.strip():
        raise FormulaError(f"The {what} must be text that is not empty, not {text!r}.")
    if len(text) > MAX_CHARACTERS:
        raise FormulaError(f"The {what} has {len(text):,} characters; the limit is {MAX_CHARACTERS:,}.")


def python_spelling(symbol: str) -> str:
    return _R_SPELLINGS.get(symbol, symbol)


def parse_tree(source: str, shown: str) -> ast.expr:
    """Parse source in which every name that the user wrote has been replaced by a placeholder."""
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(source.strip(), mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        raise FormulaError(f"Cannot read {shown!r}. Check its brackets and operators.") from None
    level: list[ast.AST] = [tree]
    for _ in range(MAX_DEPTH):
        level = [child for node in level for child in ast.iter_child_nodes(node)]
    if level:
        raise FormulaError(f"{shown[:40]!r}... has more than {MAX_DEPTH} nested steps. Write it more briefly.")
    return tree


def parse_over_names(text: str, names: Sequence[str], what: str) -> ast.expr:
    """Parse arithmetic on parameter names such as `arm[T.b]:week`. Name number i becomes `v{i}`; `=` becomes `==`."""
    check_text(text, what)
    known = "|".join(re.escape(name) for name in sorted(names, key=len, reverse=True)) or "(?!)"
    token = re.compile(
        rf"\s+|(?P<known>{known})(?![\w.:\[(])|`(?P<quoted>[^`]+)`|(?P<number>{NUMBER})"
        rf"|(?P<function>(?:{'|'.join(MATH)})(?=\s*\()|and\b|or\b|not\b)|(?P<symbol>[<>=!]=|\*\*|[-+*/^()<>=,&|!])"
        r"|(?P<unknown>(?:\[[^\]]*\]|[^\s+\-*/^<>=,&|])+)"
    )
    position = {name: index for index, name in enumerate(names)}
    pieces = []
    for match in token.finditer(text):
        name = match["known"] or match["quoted"] or match["unknown"]
        if name is not None:
            if name not in position:
                raise FormulaError(f"The {what} names {name!r}, which the model lacks. {suggestion(name, names)}")
            pieces.append(f"v{position[name]}")
        elif match["number"]:
            pieces.append(match["number"] if "e" in match["number"].lower() else f"{match['number']}e0")
        elif not match[0].isspace():
            pieces.append("==" if match[0] == "=" else python_spelling(match[0]))
    return parse_tree(" ".join(pieces), text)


def _counted(value: Any) -> Any:
    """In arithmetic, true and false are 1 and 0 as in R; NumPy would add them with `or`."""
    return value + 0.0 if getattr(value, "dtype", None) == np.dtype(bool) else value


def evaluate(
    tree: ast.expr,
    value_of: Callable[[int], Any],
    shown: str,
    functions: Mapping[str, Callable[..., Any]] = MATH,
) -> Any:
    """Compute a parsed expression; `value_of(i)` gives the value of placeholder `v{i}`."""

    def walk(node: ast.AST) -> Any:
        match node:
            case ast.Constant(value=bool(flag)):
                return flag
            case ast.Constant(value=int(number) | float(number)):
                return np.float64(number)
            case ast.Name(id=name) if re.fullmatch(r"v[0-9]+", name):
                return value_of(int(name[1:]))
            case ast.UnaryOp(op=op, operand=operand) if type(op) in _OPERATORS:
                value = walk(operand)
                return _OPERATORS[type(op)](value if isinstance(op, ast.Not) else _counted(value))
            case ast.BinOp(left=left, op=op, right=right) if type(op) in _OPERATORS:
                return _OPERATORS[type(op)](_counted(walk(left)), _counted(walk(right)))
            case ast.BoolOp(op=op, values=[first, *rest]):
                result = walk(first)
                for value in rest:
                    result = _OPERATORS[type(op)](result, walk(value))
                return result
            case ast.Compare(left=left, ops=ops, comparators=rest) if all(type(op) in _OPERATORS for op in ops):
                sides = [walk(side) for side in (left, *rest)]
                steps = [_OPERATORS[type(op)](a, b) for op, a, b in zip(ops, sides, sides[1:], strict=False)]
                return np.all(np.broadcast_arrays(*steps), axis=0)
            case ast.Call(func=ast.Name(id=name), args=args, keywords=keywords) if name in functions:
                return functions[name](*map(walk, args), **{str(key.arg): walk(key.value) for key in keywords})
        raise FormulaError(f"Cannot read {shown!r}. Use numbers, names, + - * / ^, comparisons and listed functions.")

    try:
        with np.errstate(all="ignore"):
            return walk(tree)
    except FollowupError:
        raise
    except (TypeError, ValueError, ArithmeticError, LookupError, RuntimeError) as error:
        reason = re.sub(r"^\S*\(\) ", "it ", str(error).partition("\n")[0])
        raise FormulaError(f"Cannot compute {shown!r}: {reason}. Check its arguments and column types.") from None
