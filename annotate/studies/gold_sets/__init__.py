"""Gold sets: sampling, stratification and freezing."""
