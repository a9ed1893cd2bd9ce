"""The numbers that the paper reports. They are quoted, and never mixed with ours."""

import pandas as pd

from vda.reports.tables import ACCURACIES, RANKING, SPLITS

_VQA = ["model", "gamma", *(f"{split}_{name}" for split in SPLITS for name in ACCURACIES)]

QUOTED = {
    "table1": pd.DataFrame(
        [
            ["updn", None, 62.85, 80.89, 42.78, 54.44, 39.49, 45.21, 11.96, 42.98],
            ["advreg", None, 62.75, 79.84, 42.35, 55.16, 41.17, 65.49, 15.48, 35.48],
            ["vda-noreg", None, 63.07, 80.74, 42.08, 55.73, 39.94, 63.87, 14.63, 35.79],
            ["vda", 0.2, 60.31, 78.39, 40.25, 51.02, 43.83, 68.42, 14.79, 41.08],
            ["vda", 0.4, 58.81, 76.27, 39.38, 49.82, 47.99, 70.51, 15.69, 44.93],
            ["vda", 0.5, 58.33, 76.84, 38.81, 49.73, 48.33, 71.03, 18.25, 44.43],
        ],
        columns=_VQA,
    ),
    "table2": pd.DataFrame(
        [
            ["rva", 55.86, 64.42, 50.71, 81.50, 90.15, 4.06],
            ["mca-i-h", 60.27, 64.33, 51.12, 80.91, 89.65, 4.24],
            ["mvan", 60.17, 65.33, 51.86, 82.40, 90.90, 3.88],
            ["vda-soft", 60.23, 65.18, 51.74, 82.38, 90.88, 3.72],
            ["vda", 60.21, 65.74, 53.46, 82.63, 90.79, 3.69],
        ],
        columns=["model", *RANKING],
    ),
    "table3": pd.DataFrame(
        [
            ["rva", 53.24, 60.58, 49.31, 80.67, 86.92, 4.23],
            ["mvan", 57.83, 61.43, 50.03, 80.89, 87.69, 4.09],
            ["vda-soft", 58.75, 61.31, 49.89, 80.74, 87.53, 4.17],
            ["vda", 60.03, 62.82, 51.12, 81.48, 88.23, 3.92],
        ],
        columns=["model", *RANKING],
    ),
}
