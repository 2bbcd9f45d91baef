"""Import of annotation files from other tools."""
