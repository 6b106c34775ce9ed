"""A data file whose only data warning is about an outlier."""

import numpy as np


def build_outlier_csv():
    x = np.random.default_rng(0).normal(size=(60, 3)).round(3)
    x[7, 0] = 4321.5
    return "a,b,c,class\n" + "".join(f"{a},{b},{c},{'np'[int(b + c > 0)]}\n" for a, b, c in x)
