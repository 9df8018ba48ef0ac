"""Every guess about a training table: what each column is, and which are of no use."""
