"""Corrections to the findings extracted from reports, and the presence classifier trained on them."""
