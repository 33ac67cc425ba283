"""After how long each link acts, and whether that changes."""
