"""The distribution study's methods, which read and write no file."""
