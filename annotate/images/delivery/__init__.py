"""Encoding of stored images for HTTP responses and DICOM export."""
