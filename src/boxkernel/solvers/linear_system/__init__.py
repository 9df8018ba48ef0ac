"""The ridge machines: one linear system, solved directly, iteratively or at low rank."""
