"""The taxonomy study's tables, figures and sentences."""
