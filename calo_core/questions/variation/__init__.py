"""What accounts for a channel's variation, and how well it can be forecast."""
