"""Truth, people and trial designs become a data set."""
