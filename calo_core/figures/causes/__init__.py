"""Figures of the Root causes page."""
