"""One reader a format: from a file to tables or arrays."""
