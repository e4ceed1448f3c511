"""The taxonomy study's methods, which read and write no file."""
