"""Tables of which taxa were found where."""
