"""Read the taxonomy study's files, and say what they must satisfy."""
