"""The Python code that gives a result again."""

import json
from collections.abc import Mapping
from dataclasses import MISSING, fields, is_dataclass
from typing import Any

import numpy as np
import pandas as pd

WIDTH = 92


def as_source(value: Any) -> str:
    """Code for a value at full precision, with followup as fu and pandas as pd."""
    if isinstance(value, pd.Series):
        return f"pd.Series({as_source(value.to_dict())})"
    if isinstance(value, pd.DataFrame):
        index = "" if isinstance(value.index, pd.RangeIndex) else f", index={as_source(value.index)}"
        return f"pd.DataFrame({as_source(value.astype(object).where(value.notna(), None).to_dict('list'))}{index})"
    if isinstance(value, np.ndarray | np.generic | pd.Index):
        return as_source(value.tolist())
    if is_dataclass(value) and not isinstance(value, type):
        given = {each.name: getattr(value, each.name) for each in fields(value) if each.init}
        defaults = {f.name: f.default if f.default_factory is MISSING else f.default_factory() for f in fields(value)}
        stated = [f"{name}={as_source(item)}" for name, item in given.items() if repr(item) != repr(defaults[name])]
        return f"fu.{type(value).__name__}({', '.join(stated)})"
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{as_source(key)}: {as_source(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list | tuple | range):
        return f"[{', '.join(map(as_source, value))}]"
    if isinstance(value, str):
        return json.dumps(value, ensure_ascii=False)
    if isinstance(value, float) and not np.isfinite(value):
        return f'float("{value}")'
    if callable(value):
        return name if (name := getattr(value, "__name__", "")).isidentifier() else "your_function"
    return repr(value)


def call(target: str, function: str, arguments: list[str], options: Mapping[str, Any]) -> list[str]:
    """The lines of `target = function(...)`, with the options that are not None."""
    pieces = [*arguments, *(f"{name}={as_source(value)}" for name, value in options.items() if value is not None)]
    head = f"{target} = {function}(" if target else f"{function}("
    if len(line := f"{head}{', '.join(pieces)})") <= WIDTH:
        return [line]
    lines = ["   "]
    for piece in pieces:
        if len(lines[-1]) + len(piece) + 2 > WIDTH and lines[-1].strip():
            lines.append("   ")
        lines[-1] += f" {piece},"
    return [head, *lines, ")"]


def model_call(target: str, result: Any, data: str) -> list[str]:
    design, term = result.design, result.design.formula.covariance
    structure = result.model.structure.name
    options = {
        "missing": design.missing if design.missing != "available" else None,
        "weights": design.inputs.weights_name,
        "visit_order": design.inputs.visit_order,
        "structure": structure if term and structure != term.structure else None,
    }
    arguments = [as_source(design.formula.text), data]
    if not hasattr(result, "settings"):
        inference = result.inference
        options |= {"method": result.method, "df": inference.df_method}
        options["vcov"] = inference.vcov_method if inference.vcov_method != "model" else None
        return call(target, "fu.fit", arguments, options)
    settings = result.settings
    options["prior"] = result.prior.given
    options |= {name: getattr(settings, name) for name in ("chains", "warmup", "draws", "thin", "init", "seed", "site")}
    options |= {"errors": settings.errors if settings.errors != "normal" else None, "df": settings.df}
    return call(target, "fu.sample", arguments, options | {"prior_only": settings.prior_only or None})


class Script:
    """Statements that name each result once, after those that it needs."""

    def __init__(self) -> None:
        self.lines: list[str] = []
        self._statements: dict[str, str] = {}

    def define(self, stem: str, function: str, arguments: list[str], options: Mapping[str, Any]) -> str:
        return self._once(stem, call("{}", function, arguments, options))

    def _once(self, stem: str, lines: list[str]) -> str:
        if (key := "\n".join(lines)) not in self._statements:
            taken = sum(name.rstrip("0123456789") == stem for name in self._statements.values())
            name = self._statements[key] = f"{stem}{taken + 1 if taken else ''}"
            self.lines += [lines[0].replace("{}", name, 1), *lines[1:]]
        return self._statements[key]

    def placeholder(self, stem: str, comment: str) -> str:
        return self._once(stem, [f"{{}} = ...  # {comment}"])

    def result(self, result: Any, data: str) -> str:
        kind = type(result).__name__
        if kind in ("Fit", "Posterior"):
            return self._once(kind.lower(), model_call("{}", result, data))
        if kind == "Imputed":
            return self.define("imputed", "fu.impute", [as_source(result.formula), data], result.options)
        if kind == "Analysis":
            model = "your_function" if result.formula is None else as_source(result.formula)
            return self.define("analysis", f"{self.result(result.imputed, data)}.analyze", [model], result.options)
        if kind == "TippingPoint":
            return self.define("point", f"{self.result(result.analysis, data)}.tipping_point", [], result.options)
        if kind == "Study":
            source = result.trials[0]
            if type(source).__name__ == "Trial":
                given = {each.name: getattr(source, each.name) for each in fields(source) if each.init}
                trial = self.define("trial", "fu.Trial", [], {k: v for k, v in given.items() if repr(v) != "{}"})
            else:
                trial = self.placeholder("trial", "the fitted model that the trials were drawn from")
            return self.define("study", "fu.study", [trial, as_source(result.formula)], result.options)
        if (options := getattr(result, "attrs", {}).get("fit_many")) is not None:
            rest = {name: value for name, value in options.items() if name != "formula"}
            return self.define("table", "fu.fit_many", [as_source(options["formula"]), data], rest)
        return data
