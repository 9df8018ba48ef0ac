"""The box machine's slowest fit over widths and margins, beside its fit with the defaults."""

from functools import partial
from itertools import product

from benchmarks.harness import Row, real_set, timed
from boxkernel import BoxKernelClassifier

SETS = ("banana", "phoneme", "spambase")
#: Multiples of the "scale" width.
WIDTHS = (0.1, 0.3, 1.0, 3.0, 10.0)
MARGINS = (0.05, 1.0)


def worst_case(name: str) -> Row:
    X, y = real_set(name)
    usual, default = timed(partial(BoxKernelClassifier().fit, X, y))
    fits = []
    for width, margin in product(WIDTHS, MARGINS):
        model = BoxKernelClassifier(sigma=width * default.sigma_, margin=margin)
        fits.append((timed(partial(model.fit, X, y), repeats=1)[0], width, model))
    seconds, width, model = max(fits, key=lambda fit: fit[0])
    return {
        "table": "box-cliffs",
        "set": name,
        "slowest, s": seconds,
        "times the default": seconds / usual,
        "its width": width,
        "its margin": model.margin,
        "its support vectors": len(model.support_),
        "largest gap of all": max(float(fit[2].gap_.max()) for fit in fits),
    }


def run() -> list[Row]:
    return [worst_case(name) for name in SETS]
