"""Sentences, figures and reports."""

import lazy_loader

# Names load on first use, so that a reading does not wait for Matplotlib.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
