"""What an object works out for speed is no part of its state."""

from typing import Any


class WithCaches:
    """Attributes whose names begin with an underscore are caches, and stay out of a pickle."""

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if not name.startswith("_")}
