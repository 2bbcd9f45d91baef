"""Inter-reader agreement."""
