"""Read the prospecting study's files, and say what they must satisfy."""
