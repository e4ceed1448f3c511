"""One parser for each kind of value."""
