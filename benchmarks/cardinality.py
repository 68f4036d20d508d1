"""Time the full default decision-tree study, as a whole process, and print its mean accuracies."""

import argparse

import msgspec
from common import CATBENCH, print_header, print_row, timed

from catbench.base.study import StudyResult

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("-o", "--output", metavar="FILE", help="also save the study's JSON")
saved = parser.parse_args().output

run = timed(*CATBENCH, "cardinality", "--no-cache", "--format=json", *(["-o", saved] if saved else []))
result = msgspec.json.decode(run.stdout, type=StudyResult)
print(f"{sum(len(cell.scores) for cell in result.cells):,} fits in {run.seconds:.1f} s")
print_header("encoding", "mean accuracy")
for method in result.methods:
    print_row([method, f"{result.average('mean', method=method):.4f}"])
