"""Decoding of clips from video containers, multi-frame DICOM and numbered frames."""
