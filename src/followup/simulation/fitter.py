"""The options of `fit`, checked once and applied to many models."""

from dataclasses import dataclass, replace
from functools import partial

from followup.covariance import find_structure
from followup.design import Inputs
from followup.design.selection import MISSING
from followup.errors import check_choice
from followup.likelihood.fitting import check_fallback, first_to_converge, fit_model
from followup.likelihood.inference import check_methods
from followup.likelihood.model import Model, build_model
from followup.likelihood.result import Fit


@dataclass(frozen=True)
class Fitter:
    method: str = "reml"
    missing: str = "available"
    df: str = "satterthwaite"
    vcov: str = "model"
    structure: str | None = None
    fallback: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        check_methods(self.method, self.df, self.vcov)
        check_choice("missing", self.missing, MISSING)
        if self.structure is not None:
            find_structure(self.structure)
        object.__setattr__(self, "fallback", check_fallback(self.fallback))

    def model(self, inputs: Inputs) -> Model:
        return build_model(inputs, missing=self.missing, structure=self.structure)

    def fit(self, model: Model) -> Fit:
        attempt = partial(fit_model, method=self.method, df=self.df, vcov=self.vcov)
        fit, failures = first_to_converge(model, self.fallback, attempt)
        return replace(fit, failures=failures) if failures else fit
