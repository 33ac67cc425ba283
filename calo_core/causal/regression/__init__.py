"""Sparse regression of each channel on the others: candidates, penalties and selection."""
