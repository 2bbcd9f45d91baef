"""Tracking and measurement of the inferior vena cava in ultrasound clips. Nothing here imports torch."""
