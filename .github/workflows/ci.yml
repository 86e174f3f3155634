name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  checks:
    runs-on: ubuntu-latest
    container: rust:1.95.0-bookworm
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
      - name: Install what .ci/run takes for granted
        run: |
          apt-get update
          apt-get install --yes --no-install-recommends python3-venv
          rustup component add clippy rustfmt
      - run: .ci/run
