"""A toy study, which shows what a sixth one must bring: body mass from the length of a tooth."""
