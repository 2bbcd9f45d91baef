"""Contour tracking of a vein's walls from keyframes."""
