"""Word the library's errors, and mistakes in the flags, for somebody at a shell."""

import ast
import re
import shlex
from collections.abc import Collection

# What a user of one command expects of another, and why it is not there.
_NO_TESTS = "A posterior has no p-values. For one-sided or joint claims use --threshold or --probability."
_ARMS_BY_VISIT = "It always contrasts the levels of --arm at each visit."
_OWN_ANALYSIS = "Run it once for each model, given with --analysis."
_CONTRASTS = "Name the variable with --contrasts."
_ELSEWHERE = {
    "fit": {"--arm": _CONTRASTS, "--seed": "A fit draws no random numbers.", "--prior": "Priors are for sample."},
    "sample": dict.fromkeys(["--alternative", "--adjust", "--family", "--test", "--joint-test", "--anova"], _NO_TESTS)
    | {
        "--arm": _CONTRASTS,
        "--method": "A posterior averages over the covariance, so there is no choice between ML and REML.",
        "--vcov": "A posterior has no sandwich form; --errors student-t guards against outliers.",
    },
    "impute": {
        "--contrasts": _ARMS_BY_VISIT,
        "--by": _ARMS_BY_VISIT,
        "--vcov": "Its standard errors come from Rubin's rules or from resampling.",
        "--compare": _OWN_ANALYSIS,
        "--draws": "Set the number of data sets with --imputations.",
    },
}

# Quoted text and calls such as Normal(0, sd=1) are matched first, so that nothing inside them is taken for a keyword.
_QUOTED = r""""[^"]*"|(?<!\w)'[^']*'"""
_KEYWORD = re.compile(
    rf"{_QUOTED}|\w\([^()]*\)|(?<![^\s(])(?P<name>[a-z_]+)="
    rf"(?P<value>{_QUOTED}|\[[^\]]*\]|\{{[^}}]*\}}|True|\d+(?:,\d{{3}})*|)(?![^\s.,;:)])"
    r"(?: \(--[a-z-]+(?: on the command line)?\))?"
)
_OPENING = re.compile(r"^([a-z_]+)(?= (?:cannot be '|must be a whole number|must lie between))")
# After any other name, a number is a level such as arm=1, or a prior's df=3.
_COUNTS = ("draws", "warmup", "thin", "chains", "header", "rows", "workers", "threshold", "imputations", "resamples")


def with_flags(message: str, flags: Collection[str]) -> str:
    """The library spells an option as a keyword. Where the running command has it among its `flags`, say that."""

    def respell(match: re.Match[str]) -> str:
        name, value = match["name"], match["value"]
        if name is None or (value[:1].isdigit() and name not in _COUNTS):
            return match[0]
        flag = "--na" if name == "missing" and not value.startswith('"') else _flag(name)
        return f"{flag} {_as_typed(value)}".rstrip() if flag in flags else match[0]

    def respell_opening(match: re.Match[str]) -> str:
        flag = "--mean-weights" if match[0] == "weights" else _flag(match[0])
        return flag if flag in flags else match[0]

    message = _OPENING.sub(respell_opening, _KEYWORD.sub(respell, message))
    if message.startswith("--missing cannot be") and "--na" in flags:
        message += " To name the marks of a missing value, use --na."
    return message


def usage_mistake(error: Exception, message: str, command: str) -> str:
    """`message` is the parser's own."""
    flag = getattr(error, "option_name", "")
    if message.startswith("No such option") and (reason := _ELSEWHERE.get(command, {}).get(flag)):
        return f"{command} has no {flag}. {reason}"
    if "unexpected extra argument" in message:
        return f"{message}. Put quotes around a formula or a value with spaces, and commas between the items of a list."
    return f"{message} (see --help)"


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def _as_typed(source: str) -> str:
    """A Python value as it is written after a flag."""
    if source[:1].isdigit():
        return source.replace(",", "")
    try:
        value = ast.literal_eval(source)
    except (SyntaxError, ValueError):
        return ""
    if value is True or value == [...]:
        return ""

    def listed(items: object) -> str:
        return ",".join(map(str, items)) if isinstance(items, list) else str(items)

    text = " ".join(f"{key}={listed(x)}" for key, x in value.items()) if isinstance(value, dict) else listed(value)
    return f'"{text}"' if text in (".", ",") else shlex.quote(text)
