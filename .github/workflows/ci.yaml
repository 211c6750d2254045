name: CI

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

jobs:
  ci:
    runs-on: ubuntu-latest
    # .ci/run installs Debian's packages, as root.
    container:
      image: golang:1.26-bookworm
      # Tests kill processes, whose children an init must reap.
      options: --init
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
      - uses: actions/cache@v4
        with:
          path: |
            /go/pkg/mod
            ~/.cache
          key: ci-${{ hashFiles('**/go.sum', '.ci/run', 'Makefile') }}
          restore-keys: ci-
      # The runner's user owns the clone, and the tests read both it and its .git folder as root.
      - run: git config --system --add safe.directory '*'
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - run: .ci/run
