"""MST from the dpmm package, with its defaults and with each column's domain given free: TRAIN OUT."""

import sys

import pandas as pd
from dpmm.pipelines import MSTPipeline

real = pd.read_csv(sys.argv[1])
domain = {
    name: {"categories": sorted(cells.unique())}
    if cells.dtype == object
    else {"lower": int(cells.min()), "upper": int(cells.max())}
    for name, cells in real.items()
}
model = MSTPipeline(epsilon=1, delta=1e-6)
model.fit(real, domain)
model.generate(n_records=len(real)).to_csv(sys.argv[2], index=False)
