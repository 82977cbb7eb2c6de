"""Regression on repeated measurements, by maximum likelihood and by Gibbs sampling."""

import lazy_loader

__version__ = "0.1.0"

# The names in __init__.pyi load on first use, so that no command pays for libraries that it does not need.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
