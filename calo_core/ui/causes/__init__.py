"""The pieces of the Root causes page."""
