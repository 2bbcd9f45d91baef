"""Reading and writing of recordings: PLUS sequences, label tables and 3D Slicer markups."""
