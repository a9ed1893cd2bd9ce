"""Other people's files, read into plain records and checked as they enter."""
