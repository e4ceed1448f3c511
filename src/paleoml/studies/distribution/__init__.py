"""Taxa that are probably missing from sites, by recommender models (Žliobaitė 2021)."""
