"""Looks at a project without running it, and writes the files with which it adopts wheelkiln."""
