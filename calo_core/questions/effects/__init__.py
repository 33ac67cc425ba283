"""How a push travels through the fitted model, and how well that is known."""
