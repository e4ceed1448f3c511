"""The distribution study's tables, figures and sentences."""
