"""PACS search, retrieval, reception and sending, over DICOMweb and DIMSE."""
