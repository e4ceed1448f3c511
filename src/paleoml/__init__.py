"""Machine learning for palaeontology."""
