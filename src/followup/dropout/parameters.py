"""The parameters of the imputation model for each data set: posterior draws, or REML refits."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from math import ceil, log
from typing import TYPE_CHECKING, Any

import numpy as np

from followup.design import Basis, Design
from followup.dropout.resampling import Resamples, take_subjects, with_patterns
from followup.dropout.trial import Trial
from followup.errors import ConvergenceError
from followup.likelihood.fitting import fit_model
from followup.likelihood.identification import identify
from followup.likelihood.model import Model
from followup.likelihood.objective import Objective
from followup.likelihood.optimize import maximize
from followup.likelihood.result import Fit
from followup.linalg import Array
from followup.progress import progress_bar

if TYPE_CHECKING:
    from followup.bayes.posterior import Posterior

CHAINS = 4
LEAST_DRAWS = 500  # in each chain, however few the imputations: fewer could not show convergence
MOST_CORRELATION = 0.1  # between successive draws of any parameter
MOST_THIN = 200
ATTEMPTS = 4
SOLE_SUPPORT = 1e-6  # a leverage this near one: some coefficient rests on that subject alone


@dataclass(frozen=True, eq=False)
class Parameters:
    model: Model
    beta: Array  # (R, p)
    covariance: Array  # (R, groups, K, K)
    notes: tuple[str, ...] = ()
    posterior: "Posterior | None" = None
    fit: Fit | None = None
    resamples: Resamples | None = None
    reduced: Mapping[int, Basis] = field(default_factory=dict)  # the resamples that determine fewer coefficients


def draw_parameters(model: Model, imputations: int, *, thin: int | None, **options: Any) -> Parameters:
    """Nearly independent posterior draws. Unless `thin` is given, the chains are thinned until they are."""
    from followup.bayes.diagnostics import autocorrelation
    from followup.bayes.sampling import sample_model

    require_whole_covariance(model)
    length, step = max(ceil(imputations / CHAINS), LEAST_DRAWS), thin
    for _ in range(ATTEMPTS):
        posterior = sample_model(model, chains=CHAINS, draws=length, thin=step, **options)
        named, used = posterior.parameters, posterior.settings.thin
        lag_one = autocorrelation(np.moveaxis(named.stack(named.sampled), 0, 2), lags=1)[:, 1].mean(axis=0)
        correlation = float(np.nan_to_num(lag_one).max())
        if (correlation <= MOST_CORRELATION and posterior.converged) or thin or used >= MOST_THIN:
            break
        wanted = log(MOST_CORRELATION / 3) / log(min(max(correlation, MOST_CORRELATION), 0.99))
        step = min(used * ceil(wanted), MOST_THIN)
    notes = [f"The imputations may not be reliable. {note}" for note in posterior.convergence_notes]
    if correlation > MOST_CORRELATION:
        notes.append(
            f"The imputations are not independent: successive draws have a correlation of {correlation:.2f} with "
            f"thin={used}, so Monte Carlo errors are too small. Raise thin, or use fewer terms."
        )
    notes += [note for note in posterior.notes if note not in posterior.convergence_notes]
    chosen = np.divmod(np.arange(imputations) * (CHAINS * length) // imputations, length)
    return Parameters(model, posterior.draws.beta[chosen], posterior.draws.covariance[chosen], tuple(notes), posterior)


def estimate_parameters(model: Model, trial: Trial, resamples: Resamples, progress: bool | None) -> Parameters:
    """The REML estimate, and a refit that starts from it for each resample."""
    require_whole_covariance(model)
    fit, design = fit_model(model), model.design
    fitted = np.zeros(len(trial.subjects), dtype=bool)  # the others have no outcome that the model may use
    fitted[design.layout.rows // len(trial.visits)] = True
    place, leave_out = np.cumsum(fitted) - 1, LeaveOneOut(design)
    beta, theta = np.tile(fit.beta, (resamples.size, 1)), np.tile(fit.theta, (resamples.size, 1, 1))
    scale, reduced = np.full(resamples.size, design.basis.scale), {}
    with progress_bar(f"Refitting for the {resamples.name}", resamples.size - 1, progress) as advance:
        for index in range(1, resamples.size):
            if resamples.drawn is None and not fitted[index - 1]:
                continue
            try:
                smaller = leave_out(place[index - 1]) if resamples.drawn is None else None
                refit = replace(model, design=smaller or take_subjects(design, resamples.members(index, fitted)))
                if smaller is None:
                    require_whole_covariance(refit)
                point = maximize(Objective(refit, reml=True), fit.theta).point
            except ConvergenceError as error:
                raise ConvergenceError(
                    f'{resamples.describe(index, trial)}: {error} Or use method="bayes", which refits nothing.'
                ) from None
            basis = refit.design.basis
            beta[index], theta[index], scale[index] = basis.beta(point.gamma), point.theta, basis.scale
            if basis.rank < design.basis.rank:
                reduced[index] = basis
            advance(index)
    covariance = model.structure.matrix(theta) * scale[:, None, None, None] ** 2
    return Parameters(model, beta, covariance, fit.notes, None, fit, resamples, reduced)


class LeaveOneOut:
    """Take one subject out of the pseudo-subjects, at a cost that does not grow with the trial."""

    def __init__(self, design: Design) -> None:
        self.design, self.real = design, design.conditioned()
        self.patterns = patterns = design.patterns
        X = self.real[..., :-1]
        self.leverage = np.linalg.eigvalsh(X @ X.mT)[:, -1]
        self.pseudo = np.split(patterns.Z.reshape(len(patterns.Z), -1), patterns.start[1:-1])
        self.inverses: dict[int, Array] = {}

    def __call__(self, subject: int) -> Design | None:
        """A design whose patterns lack this subject; None if a pattern or a coefficient would go with it."""
        patterns, pattern = self.patterns, self.patterns.of_subject[subject]
        if patterns.count[pattern] == 1 or self.leverage[subject] > 1 - SOLE_SUPPORT:
            return None
        if pattern not in self.inverses:
            self.inverses[pattern] = np.linalg.pinv(self.pseudo[pattern], rtol=1e-11)
        # The subject's row is z = u'R, and (I - c uu')R has the cross-products R'R - z'z.
        z = self.real[subject]
        u = z.ravel() @ self.inverses[pattern]
        Z, count = patterns.Z.copy(), patterns.count.copy()
        Z[patterns.start[pattern] : patterns.start[pattern + 1]] -= (
            u[:, None, None] * z / (1 + max(1 - u @ u, 0) ** 0.5)
        )
        count[pattern] -= 1
        return with_patterns(self.design, replace(patterns, Z=Z, count=count))


def require_whole_covariance(model: Model) -> None:
    """Imputing one visit from another needs their covariance, even where a fit can do without it."""
    layout = model.design.layout
    if len(np.unique(layout.group)) < model.n_groups:
        raise ConvergenceError("A covariance group has no subject left. Use one covariance matrix for all subjects.")
    if len(unknown := np.argwhere(identify(Objective(model, reml=True)).undetermined_entries())):
        group, first, second = unknown[0]
        within = f" in the group {layout.groups[group]}" if model.n_groups > 1 else ""
        visits = " and ".join(dict.fromkeys(str(layout.visits[visit]) for visit in (first, second)))
        raise ConvergenceError(
            f"No subject{within} has outcomes at {visits} that the imputation model may use, so "
            f"{model.structure.name} cannot estimate that covariance. Use a simpler structure, such as cs or ar1."
        )
