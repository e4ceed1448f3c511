"""One seeded simulator per study, each with a planted truth."""
