"""Logs -> failures -> causes -> verdicts."""
