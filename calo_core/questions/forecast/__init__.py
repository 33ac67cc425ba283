"""What comes next: a fan for each channel, and scenarios in which some are set."""
