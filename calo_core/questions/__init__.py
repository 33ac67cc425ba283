"""The questions that are put to a fitted model, each in a folder of its own."""
