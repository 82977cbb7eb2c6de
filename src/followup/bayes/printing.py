"""What a printed posterior shows."""

from typing import TYPE_CHECKING

import pandas as pd

from followup.likelihood.summary import describe_model

if TYPE_CHECKING:
    from followup.bayes.posterior import Posterior

MOST_ROWS = 60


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


def contents(post: "Posterior") -> tuple[list[tuple[str, str]], list[pd.DataFrame], tuple[str, ...]]:
    """The facts, the table and the notes. A long table loses its correlations first."""
    names = main = post.parameters.main
    if len(main) > MOST_ROWS:
        correlations = set(post.parameters.blocks.get("corr", ()))
        names = tuple(name for name in main if name not in correlations)[:MOST_ROWS]
    shown = "central 95% intervals"
    shown += f"; {len(names)} of {len(main):,} parameters, and summary() has all" if len(names) < len(main) else ""
    table = pd.DataFrame({"term": names} | post.checks.columns(names, 0.95))
    return [*post.facts, ("Shown", shown)], [table], post.notes
