"""The shape study's methods, which read and write no file."""
