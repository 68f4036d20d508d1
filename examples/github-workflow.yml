# Copy to .github/workflows/catbench.yml, and ci_gate.sh to ci/. Then set the three values under `env`.
# Pin catbench in requirements.txt, by its git URL and a commit: other versions can give other scores.
name: Model quality

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

env:
  DATA: data/train.csv
  TARGET: price
  BASELINE: ci/baseline.json

jobs:
  gate:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.14"
          cache: pip
      - run: pip install -r requirements.txt

      - uses: actions/cache/restore@v6
        with:
          path: ~/.cache/catbench
          key: catbench-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: catbench-

      - name: Compare with the baseline
        run: sh ci/ci_gate.sh "$DATA" "$TARGET" "$BASELINE"

      # Also after a failure or a cancellation, so that the next run resumes.
      - uses: actions/cache/save@v6
        if: always()
        with:
          path: ~/.cache/catbench
          key: catbench-${{ github.run_id }}-${{ github.run_attempt }}

      - uses: actions/upload-artifact@v7
        if: always()
        with:
          name: catbench-result
          path: catbench-result.json
          if-no-files-found: ignore
