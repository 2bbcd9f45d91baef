"""Annotation exchange formats.

`readers` parses files, `importing` detects formats and converts annotations to a protocol, and `exporting`
writes them.
"""
