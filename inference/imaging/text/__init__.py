"""Detection of burned-in text with OCR."""
