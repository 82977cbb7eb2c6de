"""Markov chains for the conditioned model. docs/methods-sampling.md derives every step in the same symbols."""
