"""One module per published data set: its credit, and its conversion to input files."""
