"""Reads a project's files without running them, for `init` and the engines alike."""
