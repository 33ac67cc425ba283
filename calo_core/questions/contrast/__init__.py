"""Which links differ between two classes or two periods."""
