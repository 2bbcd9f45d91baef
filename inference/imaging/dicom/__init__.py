"""DICOM parsing, codecs, calibration and de-identification."""
