"""From fitted terms to p-values and odds: of a pair's past, its present and its echoes."""
