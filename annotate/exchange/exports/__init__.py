"""Selection and export of reads."""
