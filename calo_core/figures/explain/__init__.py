"""Figures of the Explain page."""
