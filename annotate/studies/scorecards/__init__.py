"""Reader scores against approved reads, and practice cases."""
