"""The relevance vector machine, by maximising the evidence."""
