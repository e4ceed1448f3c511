"""The prospecting study's tables, figures and sentences."""
