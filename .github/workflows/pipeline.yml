# Rebuilds the reports. DVC restores every unchanged job from the store that the last run left.
name: pipeline

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

jobs:
  reports:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - uses: actions/cache@v4
        with:
          path: .dvc/cache
          key: dvc-${{ hashFiles('params.yaml', 'dvc.yaml', 'src/**/*.py') }}
          restore-keys: dvc-
      - run: make install
      - name: Rerun what changed
        run: |
          source .venv/bin/activate
          dvc repro
      - uses: actions/upload-artifact@v4
        with:
          name: reports
          path: reports/
