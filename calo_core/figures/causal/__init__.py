"""Figures and sentences of the Causal graph page."""
