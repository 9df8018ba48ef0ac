"""Tables: their cells, the kinds of column, and the features that those give."""
