"""Import of images, metadata and reports."""
