"""Collects what the jobs of a workflow run uploaded."""
