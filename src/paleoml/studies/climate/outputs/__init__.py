"""The climate study's tables, figures and sentences."""
