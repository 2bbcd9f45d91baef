"""File formats, integrity checks and database rows of stored images."""
