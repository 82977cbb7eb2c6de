"""A posterior as text and as HTML."""

from html import escape
from typing import TYPE_CHECKING

import pandas as pd

from followup.likelihood.summary import describe_model

if TYPE_CHECKING:
    from followup.bayes.posterior import Posterior

MOST_ROWS = 60
_FORMATS = {"mcse": "{:.2g}", "rhat": "{:.3f}", "ess_bulk": "{:.0f}", "ess_tail": "{:.0f}"}


def facts(post: "Posterior") -> list[tuple[str, str]]:
    settings, found = post.settings, describe_model(post.model)
    if (sites := post.draws.sites) is not None:
        found.append(("Sites", f"a random intercept for each of {len(sites.labels):,} values of {sites.name}"))
    if post.draws.df is not None:
        df = "estimated" if settings.df is None else f"{settings.df:g}"
        found.append(("Errors", f"Student t with {df} degrees of freedom; sd, sigma and Sigma describe their scale"))
    run = f"{settings.chains} x {settings.draws:,} from the {'prior alone' if settings.prior_only else 'posterior'}"
    run += f", after {settings.warmup:,} of warm-up" if settings.warmup else ""
    run += f", thinned by {settings.thin}" if settings.thin > 1 else ""
    priors = [("Prior", f"{name} ~ {text}") for name, text in post.prior.statements]
    return [*found, *priors, ("Draws", f"{run}; seed {settings.seed}")]


def as_text(post: "Posterior") -> str:
    table, footer = _table(post)
    table["term"] = [_printable(term) for term in table["term"]]
    lines = [*(f"{heading}: {text}" for heading, text in post.facts), "", *table.to_string(index=False).split("\n")]
    return "\n".join(map(_printable, [*lines, footer, *(f"Note: {note}" for note in post.notes)]))


def as_html(post: "Posterior") -> str:
    table, footer = _table(post)
    head = "<br>".join(f"<b>{heading}:</b> {escape(text)}" for heading, text in post.facts)
    notes = "".join(f"<p><b>Note:</b> {escape(note)}</p>" for note in post.notes)
    body = f"<p>{head}</p>{table.to_html(index=False, border=0)}<p>{footer}</p>{notes}"
    return f'<div class="tex2jax_ignore mathjax_ignore">{body}</div>'


def _printable(text: str) -> str:
    """A label's control characters are shown, and not sent to the terminal."""
    return "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in text)


def _table(post: "Posterior") -> tuple[pd.DataFrame, str]:
    """The formatted rows, and what to say below them."""
    main = post.parameters.main
    if len(main) > MOST_ROWS:
        correlations = set(post.parameters.blocks.get("corr", ()))
        main = tuple(name for name in main if name not in correlations)
    names = main[:MOST_ROWS]
    columns = post.checks.columns(names, 0.95)
    table = {name: [_FORMATS.get(name, "{:.4g}").format(value) for value in columns[name]] for name in columns}
    hidden = len(post.parameters.main) - len(names)
    rest = "lower and upper bound central 95% intervals." + (f" summary() has {hidden:,} more rows." if hidden else "")
    return pd.DataFrame({"term": names} | table), rest
