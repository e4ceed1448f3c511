"""The climate study's methods, which read and write no file."""
