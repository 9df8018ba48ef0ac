"""The parts of a fitted model: a Scorer for rows, a Coding that reads scores, and a Predictive."""
