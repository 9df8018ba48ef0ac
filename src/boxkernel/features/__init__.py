"""From a typed table to the numbers that a machine takes: scaling, text and target encoding."""
