"""Reads, repairs, labels and audits wheels, without running them."""
