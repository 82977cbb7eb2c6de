"""A posterior's draws as a table, and as the DataTree that ArviZ expects."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from followup.bayes import pointwise
from followup.bayes.summaries import warn
from followup.design.factors import plain, spelling
from followup.errors import import_extra
from followup.linalg import Array, diagonal, to_correlation

if TYPE_CHECKING:
    from followup.bayes.posterior import Posterior

MOST_UNASKED = 50_000_000  # values of the log-likelihood that are included by default
SAMPLE = ("chain", "draw")
Variables = dict[str, tuple[tuple[str, ...], Array]]  # each name's dimensions and values


def to_frame(post: "Posterior", names: str | Iterable[str] | None) -> pd.DataFrame:
    chosen = post.parameters.sampled if names is None else list(dict.fromkeys(post.parameters.select(names)))
    frame = pd.DataFrame(post.parameters.stack(chosen).reshape(len(chosen), post.n_draws).T, columns=list(chosen))
    for place, (name, index) in enumerate(zip(SAMPLE, np.indices(post.draws.beta.shape[:2]), strict=True)):
        while name in frame.columns:
            name += "_"
        frame.insert(place, name, index.ravel())
    return frame


def to_arviz(post: "Posterior", log_likelihood: bool | None, predictive: bool) -> Any:
    xarray = import_extra("xarray", "arviz", "to_arviz")
    design, layout, settings = post.design, post.design.layout, post.settings
    subjects = _labels(layout.subjects if layout.subjects.is_unique else range(len(layout.subjects)))
    coords = dict(zip(SAMPLE, map(np.arange, post.draws.beta.shape[:2]), strict=True))
    coords |= {"subject": subjects, "row": layout.rows}
    subject, slot = np.divmod(layout.cells, len(layout.visits))
    about: Variables = {"subject_of_row": (("row",), subjects[subject])}
    if layout.own_times and layout.times is not None:
        about["time_of_row"] = (("row",), layout.times[subject, slot])
    elif design.formula.covariance is not None:
        about["visit_of_row"] = (("row",), _labels(layout.visits)[slot])
    stage = "prior" if settings.prior_only else "posterior"
    groups = {stage: _parameters(post, coords), "constant_data": about}
    groups["observed_data"] = {"y": (("row",), design.y[subject, slot])}
    if log_likelihood is None:
        log_likelihood = not settings.prior_only
        if log_likelihood and len(subjects) * post.n_draws > MOST_UNASKED:
            warn(["The log-likelihood is left out, as it would take over 400 MB. log_likelihood=True includes it."])
            log_likelihood = False
    if log_likelihood:
        groups["log_likelihood"] = {"y": ((*SAMPLE, "subject"), pointwise.log_likelihood(post.model, post.draws))}
    if predictive:
        groups[f"{stage}_predictive"] = {"y": ((*SAMPLE, "row"), post.predict().draws.copy())}
    attrs = {"inference_library": "followup", "formula": design.formula.text, "prior": repr(post.prior)}
    attrs |= {name: str(value) for name, value in asdict(settings).items() if value is not None}  # a seed may be huge

    def dataset(variables: Variables) -> Any:
        used = dict.fromkeys(dim for dims, _ in variables.values() for dim in dims)
        return xarray.Dataset(variables, coords={dim: coords[dim] for dim in used}, attrs=attrs)

    return xarray.DataTree.from_dict({name: dataset(variables) for name, variables in groups.items()})


def _parameters(post: "Posterior", coords: dict[str, Array]) -> Variables:
    """The variables of the posterior group, as copies. Their coordinates are added to `coords`."""
    model, draws, kept = post.model, post.draws, post.design.basis.kept
    visits, structure = model.schedule()
    coords |= {"term": _labels(post.terms)[kept], "group": _labels(post.design.layout.groups)}
    coords |= {"visit": _labels(visits), "other_visit": _labels(visits)}
    lead, group = ((*SAMPLE, "group"), slice(None)) if model.n_groups > 1 else (SAMPLE, 0)
    Sigma = post.covariance.copy()
    variables: Variables = {"beta": ((*SAMPLE, "term"), draws.beta[..., kept])}
    if post.design.formula.covariance is None:
        variables |= {"sigma2": (lead, Sigma[..., 0, 0]), "sigma": (lead, np.sqrt(Sigma[..., 0, 0]))}
    else:
        square = (*lead, "visit", "other_visit")
        variables |= {"Sigma": (square, Sigma), "sd": ((*lead, "visit"), np.sqrt(diagonal(Sigma)))}
        # Each pair once: ArviZ has no R-hat for the ones on the diagonal.
        first, second = np.triu_indices(len(visits), 1)
        if len(first):
            coords["pair"] = np.array([f"{visits[a]},{visits[b]}" for a, b in zip(first, second, strict=True)])
            variables["corr"] = ((*lead, "pair"), to_correlation(Sigma)[..., first, second])
    if draws.theta is not None:
        named = structure.parameters(draws.theta[:, :, group], post.design.basis.scale, visits)
        for stem in dict.fromkeys(name.partition("[")[0] for name in named):
            if stem in named:
                variables.setdefault(stem, (lead, named[stem]))
            elif stem not in variables:
                members = [name for name in named if name.startswith(f"{stem}[")]
                coords[f"{stem}_index"] = np.array([name[len(stem) + 1 : -1] for name in members])
                variables[stem] = ((*lead, f"{stem}_index"), np.stack([named[name] for name in members], axis=-1))
    if draws.sites is not None and draws.site_effects is not None and draws.site_sd is not None:
        coords["site"] = _labels(draws.sites.labels)
        variables["site_sd"] = (SAMPLE, draws.site_sd.copy())
        variables["site_effect"] = ((*SAMPLE, "site"), draws.site_effects.copy())
    if draws.df is not None and post.settings.df is None:
        variables["df"] = (SAMPLE, draws.df.copy())
    return variables


def _labels(values: Sequence[Any] | pd.Index) -> Array:
    """Numbers if all are numbers, and otherwise text: NetCDF stores nothing else."""
    labels = [plain(value) for value in values]
    if all(type(label) in (int, float) and abs(label) < 2**53 for label in labels):
        return np.array(labels)
    return np.array([spelling(label) for label in labels])
