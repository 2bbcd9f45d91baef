"""Importers that decode, de-identify and store a source, one for each media type."""
