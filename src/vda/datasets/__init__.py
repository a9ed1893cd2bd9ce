"""External data files, read into plain records and checked as they enter."""
