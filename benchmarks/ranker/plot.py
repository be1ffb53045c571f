"""Draw the curves that `fit.py --curves` saved. It needs matplotlib.

python benchmarks/ranker/plot.py CURVES.json docs/recall.png
"""

import json
import sys
from pathlib import Path

from matplotlib.figure import Figure

METHODS = {"lorewell": "Lorewell", "fused": "Both, fused", "vector": "Vectors", "bm25": "BM25"}


def main(source: str, target: str) -> None:
    curves = dict(sorted(json.loads(Path(source).read_bytes()).items()))
    figure = Figure(figsize=(11, 3), layout="constrained")
    panels = figure.subplots(ncols=len(curves), sharey=True)
    for panel, (data_set, by_method) in zip(panels, curves.items(), strict=True):
        for method, label in METHODS.items():
            depths = list(map(int, by_method[method]))
            panel.semilogx(depths, list(by_method[method].values()), ".-", label=label)
        panel.set(title=data_set, xlabel="k", ylim=(0, 1.02))
        panel.set_xticks(depths, labels=depths)
        panel.minorticks_off()
        panel.grid(alpha=0.3)
    panels[0].set_ylabel("Evidence recall@k")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside right center")
    figure.savefig(target, dpi=90)


if __name__ == "__main__":
    main(*sys.argv[1:])
