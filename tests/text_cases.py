"""Made-up reviews, for the tests of free text."""

import numpy as np
import pandas as pd

FILLER = [f"word{chr(97 + n % 26)}{chr(97 + n // 26)}" for n in range(300)]


def reviews(rows, seed=0):
    """`y` is 1 for "lovely" and -1 for "awful", with a little noise."""
    random = np.random.default_rng(seed)
    good = random.random(rows) < 0.5
    texts = [" ".join(random.permutation([*random.choice(FILLER, 8), "lovely" if g else "awful"])) for g in good]
    y = 2 * good - 1 + random.normal(0, 0.1, rows)
    return pd.DataFrame({"review": texts, "shop": random.choice(["a", "b"], rows), "y": y.round(3)})
