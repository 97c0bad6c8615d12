"""Times Wordfold beside its peers."""
