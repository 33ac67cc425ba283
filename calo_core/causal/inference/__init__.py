"""From fitted terms to p-values and odds."""
