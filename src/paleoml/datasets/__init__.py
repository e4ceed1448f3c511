"""Published data sets by pinned address, and seeded simulators."""
