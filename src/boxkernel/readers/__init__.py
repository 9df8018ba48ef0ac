"""From users' files and frames to Tables of Arrow columns, and from text to typed values."""
