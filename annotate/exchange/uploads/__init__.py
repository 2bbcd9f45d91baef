"""Resumable uploads and their encrypted spool."""
