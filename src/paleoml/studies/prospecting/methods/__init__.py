"""The prospecting study's methods, which read and write no file."""
