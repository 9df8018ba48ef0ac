"""Members, the rule that stacks them, and the ranges around their blend."""
