"""Provides compilers, Pythons, torch and CUDA, once, in a shared cache."""
