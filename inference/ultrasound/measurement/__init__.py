"""Diameter, area and collapsibility from tracked outlines."""
