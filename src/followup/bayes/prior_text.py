"""Priors written as text, as the command line takes them. The text is walked node by node and never run."""

import ast
import inspect
import re
from collections.abc import Iterable, Mapping
from typing import Any

from followup.bayes.distributions import Gamma, HalfNormal, HalfT, InverseGamma, InverseWishart, Normal
from followup.bayes.priors import Contrasts, Means, Prior
from followup.design.arithmetic import check_text, evaluate, parse_tree
from followup.errors import FormulaError, OptionError, suggestion

DISTRIBUTIONS = {kind.__name__: kind for kind in (Normal, InverseWishart, InverseGamma, HalfNormal, HalfT, Gamma)}
SUBJECTS = {"means": Means, "contrasts": Contrasts}
# What the left side stands for when the right side is not a Normal, so that a column may share any of these names.
PARTS = {"residual": "residual", "Sigma": "residual", "site": "site", "df": "df"}
EXAMPLE = 'Write it like "beta ~ Normal(0, sd=10)" or "residual ~ InverseWishart(df=5, scale=1)".'


def parse_prior(statements: str | Iterable[str]) -> Prior:
    """Read statements such as "beta ~ Normal(0, var=1)" or "Treat:week ~ Normal(0, sd=2)".

    The left side is `beta`, `residual`, `site`, `df`, a term, a sum of terms, `means(...)` or `contrasts(...)`.
    """
    parts: dict[str, Any] = {}
    effects: dict[Any, Normal] = {}
    for text in statements if isinstance(statements, Iterable) and not isinstance(statements, str) else [statements]:
        check_text(text, "prior")
        left, _, right = (side.strip() for side in text.rpartition("~"))
        if not left or not right:
            raise FormulaError(f"The prior {text!r} needs a name, a ~ and a distribution. {EXAMPLE}")
        distribution = _call(right, DISTRIBUTIONS, "distribution")
        if left != "beta" and isinstance(distribution, Normal):
            is_call = re.match(r"(means|contrasts)\s*\(", left, flags=re.IGNORECASE)
            home, key = effects, _call(left, SUBJECTS, "function") if is_call else left
        elif left == "beta" or left in PARTS:
            home, key = parts, PARTS.get(left, left)
        elif left == "sigma2" and isinstance(distribution, InverseGamma):
            home, key = parts, "residual"
        else:
            raise FormulaError(
                f"{left!r} cannot have the prior {right}. Terms take a Normal; other distributions are for "
                "residual, site and df."
            )
        if key in home:
            raise FormulaError(f"{left} has two priors. Keep one.")
        home[key] = distribution
    return Prior(effects=effects, **parts)


def _call(text: str, kinds: Mapping[str, type], what: str) -> Any:
    # Backticks quote a name, and ^ is a power, as in formulas.
    source = re.sub(
        r"""("[^"]*"|'[^']*')|`([^`]*)`|\^""", lambda m: m[1] or ("**" if m[2] is None else repr(m[2])), text
    )
    node = parse_tree(source, text)
    if not isinstance(node, ast.Call) or not isinstance(node.func, ast.Name):
        raise FormulaError(f"Cannot read {text!r} as a {what}. {EXAMPLE}")
    kind = next((kind for name, kind in kinds.items() if name.lower() == node.func.id.lower()), None)
    if kind is None:
        raise FormulaError(f"There is no {what} {node.func.id!r}. {suggestion(node.func.id, kinds)}")
    arguments = [_value(argument, text) for argument in node.args]
    keywords = {str(keyword.arg): _value(keyword.value, text) for keyword in node.keywords}
    signature = inspect.signature(kind)
    try:
        signature.bind(*arguments, **keywords)
    except TypeError as error:
        names = [name + "=" * (p.kind is p.KEYWORD_ONLY) for name, p in signature.parameters.items()]
        raise FormulaError(f"Cannot read {text!r}: {error}. {kind.__name__} takes {', '.join(names)}.") from None
    if len(keywords) < len(node.keywords):
        raise OptionError(f"{text!r} gives an argument twice. Keep one.")
    return kind(*arguments, **keywords)


def _value(node: ast.expr | None, text: str) -> Any:
    """A number, arithmetic on numbers, a word, quoted text, or a list or mapping of those."""
    match node:
        case ast.List(elts=items) | ast.Tuple(elts=items):
            return [_value(item, text) for item in items]
        case ast.Dict(keys=keys, values=values):
            return {str(_value(key, text)): _value(value, text) for key, value in zip(keys, values, strict=True)}
        case ast.Constant(value=str(word)) | ast.Name(id=word):
            return word
        case ast.Attribute(value=stem, attr=ending):
            return f"{_value(stem, text)}.{ending}"

    def refuse(_: int) -> None:
        raise FormulaError(f"Cannot read {text!r}. Arithmetic in a prior takes numbers only.")

    value = evaluate(node or ast.Constant(None), refuse, text)
    return value.item() if hasattr(value, "item") else value
