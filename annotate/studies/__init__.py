"""Reader studies: gold sets, inter-reader agreement and reader scorecards."""
