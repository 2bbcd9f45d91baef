"""De-identified images, subjects and reports, with their storage and delivery."""
