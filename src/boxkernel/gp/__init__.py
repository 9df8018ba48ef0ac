"""Learning a kernel's metric by the evidence, and the ridge fit under what was learnt."""
