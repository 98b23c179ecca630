name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        include:
          - { python: "3.11", targets: lint docs test install-test bench-smoke }
          - { python: "3.11", targets: oldest-test }
          - { python: "3.13", targets: test }
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0 # install-test clones this checkout
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
          cache: pip
      - run: make ${{ matrix.targets }}
