"""From text to values: numbers, dates, headers and typed tables."""
