"""Figures of a benchmark grid."""
