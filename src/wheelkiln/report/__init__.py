"""Renders results for people and programs."""
