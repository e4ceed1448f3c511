"""Read the distribution study's files, and say what they must satisfy."""
