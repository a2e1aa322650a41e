"""One file per stage, so that each has its own code version. Heavy imports wait inside the functions."""
