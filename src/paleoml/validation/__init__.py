"""Checks that data must pass before training."""
