"""Files written by other people, read into plain records and checked as they enter."""
