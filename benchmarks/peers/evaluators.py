"""Anonymeter's three evaluators at 2,000 attacks each, on all cores: TRAIN HOLDOUT SYNTHETIC."""

import sys

import pandas as pd
from anonymeter.evaluators import InferenceEvaluator, LinkabilityEvaluator, SinglingOutEvaluator

real, control, synthetic = map(pd.read_csv, sys.argv[1:])
names = list(real)
tables = {"ori": real, "syn": synthetic, "control": control, "n_attacks": 2000}
print(SinglingOutEvaluator(**tables).evaluate().risk())
print(LinkabilityEvaluator(**tables, aux_cols=(names[0::2], names[1::2])).evaluate(n_jobs=-1).risk())
print(InferenceEvaluator(**tables, aux_cols=names[:-1], secret=names[-1]).evaluate(n_jobs=-1).risk())
