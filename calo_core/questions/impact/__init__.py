"""What a change at a known time did: the outcome beside what it would have been."""
