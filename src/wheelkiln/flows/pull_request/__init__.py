"""Judges the workflow runs of a pull request, with the evidence that GitHub has."""
