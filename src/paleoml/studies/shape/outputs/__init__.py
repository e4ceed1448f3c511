"""The shape study's tables, figures and sentences."""
