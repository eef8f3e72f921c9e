name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  check:
    name: ${{ matrix.name }}
    runs-on: ubuntu-latest
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        include:
          - {name: lint, run: scripts/lint}
          - {name: gnl-data, run: scripts/test-package gnl-data}
          - {name: gnl-eval, run: scripts/test-package gnl-eval}
          - {name: gnl-models, run: scripts/test-package gnl-models}
          - {name: gnl-adapters, run: scripts/test-package gnl-adapters, r: true}
          - {name: gnl, run: scripts/test-package gnl, r: true}
          - {name: across packages, run: scripts/test tests, r: true}
          - {name: installing, run: scripts/test-install}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
          cache: pip
          cache-dependency-path: scripts/constraints.txt
      - name: Install R
        if: matrix.r
        run: |
          PATH="$PATH:$CONDA/bin" scripts/install-r
          echo GNL_REQUIRE_R=1 >> "$GITHUB_ENV"
      - run: ${{ matrix.run }}
