"""The study contract, configuration, the runner and its workers."""
