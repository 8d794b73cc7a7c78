"""Evidence from the merge base: its commit, its build, and the change since."""
