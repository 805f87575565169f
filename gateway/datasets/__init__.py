"""Training rows from a loop's traces and their feedback."""
