"""What each column is, and the Schema that checks later rows and gives their values."""
