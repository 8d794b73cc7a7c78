from plain._C import answer

__all__ = ["answer"]
