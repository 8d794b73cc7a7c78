"""Evidence from the merge base: its commit, its build, its rules, and the change since."""
