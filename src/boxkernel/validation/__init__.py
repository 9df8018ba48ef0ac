"""How well a model predicts rows that it was not trained on, and whether two models differ."""
