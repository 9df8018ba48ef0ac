"""The results of Basak's paper, computed afresh. See docs/results/paper.md."""

from boxkernel.paper.report import reproduce

__all__ = ["reproduce"]
