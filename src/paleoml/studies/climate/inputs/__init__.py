"""Read the climate study's files, and say what they must satisfy."""
