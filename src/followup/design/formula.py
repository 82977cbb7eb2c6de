"""Read a formula. Names and calls are masked here; formulaic then expands the algebra of terms."""

import ast
import re
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

from formulaic.errors import FormulaicError
from formulaic.parser import DefaultFormulaParser

from followup.design.arithmetic import NAME, NUMBER, check_text, parse_tree, python_spelling
from followup.design.expressions import FIXED, LEARNING, Expression, Text
from followup.errors import FormulaError, suggestion

MAX_TERMS = 2_000
MAX_INTERACTION = 8
EXAMPLE = '"change ~ arm * visit + us(visit | subject)"'

_TOKEN = re.compile(
    rf"(?P<number>{NUMBER})|(?P<function>{NAME})(?=\s*\()|(?P<keyword>{NAME})(?=\s*=(?!=))|(?P<name>{NAME})"
    r"""|`(?P<quoted>[^`]+)`|(?P<text>"[^"]*"|'[^']*')|(?P<symbol>[<>=!]=|\*\*|%in%|[-+*/:^()<>=,&|!~])|(?P<other>\S)"""
)
_CONSTANTS = {"TRUE": "True", "True": "True", "FALSE": "False", "False": "False"}
_FUNCTIONS = [*FIXED, *LEARNING]
Token = re.Match[str]


@dataclass(frozen=True)
class CovarianceTerm:
    structure: str
    visit: str
    subject: str
    group: str | None = None


@dataclass(frozen=True, eq=False)
class Formula:
    text: str
    outcome: Expression
    terms: tuple[tuple[Expression, ...], ...]  # lower orders first; the intercept is the empty term
    covariance: CovarianceTerm | None

    @cached_property
    def expressions(self) -> tuple[Expression, ...]:
        return tuple(dict.fromkeys(expression for term in self.terms for expression in term))

    @cached_property
    def predictors(self) -> tuple[str, ...]:
        """The columns that the mean depends on."""
        return tuple(dict.fromkeys(name for expression in self.expressions for name in expression.variables))

    @cached_property
    def labelled(self) -> frozenset[str]:
        """The columns that the formula declares categorical."""
        return frozenset().union(*(expression.labelled for expression in self.expressions))


def quote(name: Any) -> str:
    """A column's name as a formula must spell it."""
    return str(name) if re.fullmatch(NAME, str(name)) and name not in _CONSTANTS else f"`{name}`"


def parse_formula(text: str) -> Formula:
    check_text(text, "formula")
    return _parse(text.strip())


@lru_cache(maxsize=256)
def _parse(text: str) -> Formula:
    tokens = list(_TOKEN.finditer(text))
    if stray := next((token for token in tokens if token["other"]), None):
        raise FormulaError(
            f"The formula cannot hold {stray[0]!r} (character {stray.start() + 1}). "
            "Put a column name with unusual characters in backticks, as in `total score`."
        )
    tildes = [index for index, token in enumerate(tokens) if token[0] == "~"]
    if len(tildes) != 1 or tildes[0] in (0, len(tokens) - 1):
        raise FormulaError(f"A formula has an outcome, one ~ and the terms, as in {EXAMPLE}; got {text!r}.")
    outcome = _expression(tokens[: tildes[0]])
    if learner := next((t[0] for t in tokens[: tildes[0]] if t["function"] and _function_name(t) in LEARNING), None):
        raise FormulaError(
            f"{learner}() cannot be applied to the outcome, whose scale would then depend on which rows are observed. "
            "Store the transformed outcome in a column, or write fixed numbers, as in (y - 20) / 5 ~ ..."
        )
    masked, parts = _mask(tokens[tildes[0] + 1 :])
    terms = [[parts[index] for index in term] for term in _expand(masked, text)]
    special = [term for term in terms if any(isinstance(part, CovarianceTerm) for part in term)]
    written = [part for part in parts if isinstance(part, CovarianceTerm)]
    if len(written) > 1 or special != [[part] for part in written]:
        raise FormulaError(f"A formula takes one covariance term, added with +, as in {EXAMPLE}.")
    mean = tuple(tuple(term) for term in terms if term not in special)
    if not mean:
        raise FormulaError("The formula has no term for the mean. Keep the intercept or add a predictor.")
    if max(map(len, mean)) > MAX_INTERACTION:
        raise FormulaError(f"An interaction may join at most {MAX_INTERACTION} variables.")
    if outcome.is_column and any(part.is_column and part.name == outcome.name for term in mean for part in term):
        raise FormulaError(f"{outcome.name!r} stands on both sides of the formula. Remove it from the right.")
    return Formula(text, outcome, mean, written[0] if written else None)


def _mask(tokens: list[Token]) -> tuple[str, list[Any]]:
    """Replace each column, call and covariance term by a placeholder `x{i}`."""
    pieces: list[str] = []
    parts: dict[Any, tuple[int, Expression | CovarianceTerm]] = {}
    start = 0
    while start < len(tokens):
        token, end = tokens[start], start + 1
        part: Expression | CovarianceTerm
        if token["function"]:
            end = _closing(tokens, start + 1) + 1
            call = tokens[start:end]
            is_covariance = _function_name(token) not in _FUNCTIONS and any(inner[0] == "|" for inner in call)
            part = _covariance_term(call) if is_covariance else _expression(call)
        elif token["name"] or token["quoted"]:
            part = _expression([token])
        elif token[0] == "|":
            raise FormulaError(
                "Random effects are written as a covariance term: cs(visit | id) for (1 | id), rs(time | id) for "
                "(time | id), or us(visit | id) for any covariance."
            )
        elif token[0].isdigit() or token[0] in ("+", "-", "*", "/", ":", "^", "**", "(", ")", "%in%"):
            pieces.append(token[0].lstrip("0") or "0")
            start = end
            continue
        else:
            raise FormulaError(f"{token[0]!r} cannot stand among the terms. Put arithmetic in I(), as in I(age > 65).")
        key = (ast.dump(part.tree), part.symbols) if isinstance(part, Expression) else part
        pieces.append(f"x{parts.setdefault(key, (len(parts), part))[0]}")
        start = end
    return " ".join(pieces), [part for _, part in parts.values()]


def _closing(tokens: list[Token], opening: int) -> int:
    depth = 0
    for index in range(opening, len(tokens)):
        depth += (tokens[index][0] == "(") - (tokens[index][0] == ")")
        if depth == 0:
            return index
    raise FormulaError(f"The bracket after {tokens[opening - 1][0]!r} is never closed. Add a ')'.")


def _written(tokens: list[Token]) -> str:
    return " ".join(tokens[0].string[tokens[0].start() : tokens[-1].end()].split())


def _function_name(token: Token) -> str:
    return token[0].removeprefix("np.").replace(".", "_")


def _expression(tokens: list[Token]) -> Expression:
    symbols: dict[str | Text, int] = {}
    pieces = []
    for token in tokens:
        if token["function"]:
            if _function_name(token) not in _FUNCTIONS:
                raise FormulaError(
                    f"A formula cannot call {token[0]!r}. {suggestion(token[0], _FUNCTIONS)} "
                    f"A covariance term needs its bar, as in {EXAMPLE}."
                )
            pieces.append(_function_name(token))
        elif token["name"] in _CONSTANTS and len(tokens) > 1:
            pieces.append(_CONSTANTS[token[0]])
        elif token["name"] or token["quoted"] or token["text"]:
            symbol = Text(token[0][1:-1]) if token["text"] else token["name"] or token["quoted"]
            pieces.append(f"v{symbols.setdefault(symbol, len(symbols))}")
        elif token["keyword"] and not re.fullmatch(r"[a-uw-z][a-z]*", token[0]):
            raise FormulaError(f"No function takes {token[0]}=. To compare, write {token[0]} == value.")
        else:
            pieces.append(python_spelling(token[0]))
    name = tokens[0]["quoted"] if len(tokens) == 1 and tokens[0]["quoted"] else _written(tokens)
    expression = Expression(name, parse_tree(" ".join(pieces), name), tuple(symbols))
    if not expression.variables:
        raise FormulaError(f"{name!r} uses no column of the data. Write column names bare or in backticks.")
    return expression


def _covariance_term(call: list[Token]) -> CovarianceTerm:
    inside = call[2:-1]
    names = [token["name"] or token["quoted"] for token in inside[::2]]
    if not all(names) or [token[0] for token in inside[1::2]] != ["|", "/"][: len(names) - 1] or len(names) < 2:
        raise FormulaError(
            f"Cannot read {_written(call)!r}. Write {call[0][0]}(visit | subject) or "
            f"{call[0][0]}(visit | group / subject), with bare column names."
        )
    if len(set(names)) < len(names):
        raise FormulaError(
            f"{_written(call)!r} names one column twice. Visit, group and subject are different columns."
        )
    return CovarianceTerm(call[0][0], names[0], names[-1], names[1] if len(names) == 3 else None)


def _expand(masked: str, text: str) -> list[list[int]]:
    """The terms, each as the numbers of its placeholders."""
    parser = DefaultFormulaParser()
    try:
        if _most_terms(parser.get_ast(masked)) > MAX_TERMS:
            raise FormulaError(f"The formula expands to more than {MAX_TERMS:,} terms. Use fewer interactions.")
        terms = [[factor.expr for factor in term.factors] for term in parser.get_terms(masked).root]
    except FormulaError:
        raise
    except (FormulaicError, RecursionError, ValueError, TypeError, AttributeError, LookupError, StopIteration):
        raise FormulaError(
            f"Cannot read the terms of {text!r}. Check the brackets and operators, and put a name with spaces in "
            f"backticks. An example is {EXAMPLE}."
        ) from None
    if any(not name.startswith("x") for term in terms if term != ["1"] for name in term):
        raise FormulaError(f"A number cannot be a term of {text!r}. Put arithmetic in I(), as in I(2 * dose).")
    return sorted(([int(name[1:]) for name in term if name != "1"] for term in terms), key=len)


def _most_terms(root: Any) -> float:
    """An upper bound on the work of expanding, so that a*b*c*... is refused before it starts."""
    total, pending = 0.0, [root]
    while pending:
        node = pending.pop()
        symbol = node.operator.symbol if hasattr(node, "operator") else None
        if symbol is None:
            total += 1
        elif symbol in ("+", "-"):
            pending.extend(node.args)
        elif symbol in ("^", "**"):
            total += min(max(_most_terms(node.args[0]), 2), 1e6) ** min(int(node.args[1].token), 20)
        else:
            left, right = map(_most_terms, node.args)
            total += left * right + (symbol != ":") * (left + right)
    return total
