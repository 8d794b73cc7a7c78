"""Whole jobs: they gather evidence, call triage, and hand the result to a report."""
