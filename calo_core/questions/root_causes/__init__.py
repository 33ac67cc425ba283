"""The steps behind `root_causes`: from two recordings to a ranking of their channels."""
