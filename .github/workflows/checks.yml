name: Checks

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  checks:
    runs-on: ubuntu-latest
    # Debian, because its Chromium is an ordinary package.
    container: python:${{ matrix.python }}-bookworm
    strategy:
      matrix:
        python: ["3.11", "3"] # The oldest supported, and the newest released.
    steps:
      - uses: actions/checkout@v4
      - run: bash .ci/run

  tests:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { os: ubuntu-latest, python: "3.11", lowest: true }
          - { os: windows-latest, python: "3.13" }
          - { os: macos-latest, python: "3.13" }
    runs-on: ${{ matrix.os }}
    env:
      CI: "" # The browser tests may skip here. The job above requires them.
      SCIPY_ARRAY_API: "1" # The test helpers of scikit-learn 1.6 do not import without it.
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - run: python -m pip install uv
      - name: Pin the lowest declared versions
        if: matrix.lowest
        run: uv pip compile pyproject.toml --extra sklearn --extra dask --resolution lowest-direct --no-deps -o lowest.txt
      - run: uv pip install --system --editable ".[test]" ${{ matrix.lowest && '-c lowest.txt' || '' }}
      - run: pytest
