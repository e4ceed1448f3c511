"""Numerical taxonomy and identification from tables of traits (Zhang et al. 2024)."""
