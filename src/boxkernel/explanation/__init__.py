"""Why a model answers as it does: which columns matter, and what carries each row's score."""
