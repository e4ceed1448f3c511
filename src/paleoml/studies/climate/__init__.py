"""Past climate from fossil communities, after Žliobaitė's "Concept drift over geological times"."""
