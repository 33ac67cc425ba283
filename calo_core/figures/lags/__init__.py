"""Figures of the Lags page."""
