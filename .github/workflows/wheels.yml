name: Wheels

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  wheel:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - uses: PyO3/maturin-action@v1
        with:
          manylinux: 2_28
          args: --release --out dist
      - uses: actions/upload-artifact@v4
        with:
          name: wheel
          path: dist

  test:
    needs: wheel
    runs-on: ubuntu-latest
    timeout-minutes: 30
    strategy:
      matrix:
        python: ["3.10", "3.13"]
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - uses: actions/download-artifact@v4
        with:
          name: wheel
          path: dist
      - run: pip install dist/*.whl
      - name: Run with NumPy alone
        run: python -c "import tuplewise as tw; assert tw.pdist([[0, 0], [3, 4]]) == 5"
      - name: Compare with the other libraries
        if: matrix.python == '3.13'
        run: |
          pip install ase vesin jax matplotlib pandas polars pyarrow pytest scikit-learn scipy torch
          pytest --ignore python/tests/test_corrfunc.py
