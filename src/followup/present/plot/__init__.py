"""Figures of the data, a fit, a posterior, an imputation and a study. Each function returns a Matplotlib figure."""

import lazy_loader

# No module is named like a function: importing it would put the module in the function's place.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
