"""The programs that stand between a local build and its compilers. They run from a copy, on the standard library."""
