"""The discovery methods, one object each."""
