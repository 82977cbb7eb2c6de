"""A posterior as text and as HTML."""

from html import escape
from typing import TYPE_CHECKING

import pandas as pd

from followup.errors import listing

if TYPE_CHECKING:
    from followup.bayes.posterior import Posterior

MOST_ROWS = 60
_FORMATS = {"mcse": "{:.2g}", "rhat": "{:.3f}", "ess_bulk": "{:.0f}", "ess_tail": "{:.0f}"}


def as_text(post: "Posterior") -> str:
    table, rest = _table(post)
    width = max(len("term"), *map(len, table["term"]))
    shown = table.rename(columns={"term": "term".ljust(width)})
    shown.iloc[:, 0] = [term.ljust(width) for term in table["term"]]
    priors = [f"  {line}" for line in repr(post.prior).split("\n")]
    lines = [*_heading(post), "Priors:", *priors, "", *shown.to_string(index=False).split("\n"), *rest]
    lines += [f"Note: {note}" for note in post.notes]
    return "\n".join("".join(c if c.isprintable() else repr(c)[1:-1] for c in line) for line in lines)


def as_html(post: "Posterior") -> str:
    table, rest = _table(post)
    parts = [f"<p>{'<br>'.join(map(escape, _heading(post)))}</p>", post.prior._repr_html_()]
    parts += [table.to_html(index=False, border=0), *(f"<p>{escape(line)}</p>" for line in rest)]
    parts += [f"<p><strong>Note:</strong> {escape(note)}</p>" for note in post.notes]
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def _heading(post: "Posterior") -> list[str]:
    design, settings = post.model.design, post.settings
    lines = [f"{'Prior' if settings.prior_only else 'Posterior'} of {design.formula.text}", str(design.exclusions)]
    if (term := design.formula.covariance) is not None:
        layout = design.layout
        groups = f", for each {term.group} ({listing(layout.groups)})" if term.group else ""
        lines.append(f"Covariance: {post.model.structure.description}{groups}")
        visits = "each subject's own times" if layout.own_times else listing(layout.visits, most=30)
        lines.append(f"Visits, in order: {visits}")
    if design.inputs.weights_name is not None:
        lines.append(f"Weights: {design.inputs.weights_name}")
    if (sites := post.draws.sites) is not None:
        lines.append(f"Sites: a random intercept for each of {len(sites.labels):,} values of {sites.name}")
    if post.draws.df is not None:
        df = "estimated" if settings.df is None else f"{settings.df:g}"
        lines.append(f"Errors: Student t with {df} degrees of freedom; sd, sigma and Sigma describe their scale")
    thinned = f", thinned by {settings.thin}" if settings.thin > 1 else ""
    lines.append(
        f"Chains: {settings.chains} of {settings.draws:,} draws after {settings.warmup:,} of warm-up{thinned}; "
        f"seed {settings.seed}"
    )
    return lines


def _table(post: "Posterior") -> tuple[pd.DataFrame, list[str]]:
    """The formatted rows, and what to say below them."""
    main = post.parameters.main
    if len(main) > MOST_ROWS:
        correlations = set(post.parameters.blocks.get("corr", ()))
        main = tuple(name for name in main if name not in correlations)
    names = main[:MOST_ROWS]
    columns = post.describe(names, 0.95)
    table = {name: [_FORMATS.get(name, "{:.5g}").format(value) for value in columns[name]] for name in columns}
    hidden = len(post.parameters.main) - len(names)
    rest = "lower and upper bound central 95% intervals." + (f" summary() has {hidden:,} more rows." if hidden else "")
    return pd.DataFrame({"term": names} | table), [rest]
