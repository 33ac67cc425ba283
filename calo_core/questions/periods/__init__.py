"""When each link is present."""
