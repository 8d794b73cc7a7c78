"""Builds, proves and judges the wheel matrix of a PyTorch extension."""
