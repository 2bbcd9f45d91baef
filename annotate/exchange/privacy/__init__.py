"""Quarantine, redaction, re-identification links and patient erasure."""
