"""Decoding of image files to pixels and metadata, with size limits and de-identification."""
