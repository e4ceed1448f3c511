"""Read the shape study's files, and say what they must satisfy."""
