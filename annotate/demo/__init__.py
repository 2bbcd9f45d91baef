"""Seeding of the demo projects from simulated data."""
