"""Tolerant parsers for user-supplied tables, and a CSV writer that prevents formula injection."""
