"""provision -> compile -> repair -> audit -> smoke for each cell, into a run record."""
