"""Which channels drive the rest."""
