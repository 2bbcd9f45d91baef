"""Data exchange: imports, exports, PACS transfers and patient privacy."""
