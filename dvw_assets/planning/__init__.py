"""What a study will cost, and the order in which it is generated."""
