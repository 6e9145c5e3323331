# Builds and tries every package, and uploads them as artifacts of the run. It publishes nothing.
name: Release

on:
  # ci.yml calls it, for a version's tag too.
  workflow_call:
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  packages:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { os: ubuntu-24.04, target: x86_64-unknown-linux-gnu }
          - { os: ubuntu-24.04-arm, target: aarch64-unknown-linux-gnu }
          - { os: macos-15, target: aarch64-apple-darwin }
          - { os: macos-15-intel, target: x86_64-apple-darwin }
          - { os: windows-2025, target: x86_64-pc-windows-msvc }
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    steps:
      # On Windows the scripts would otherwise get line ends that bash cannot read.
      - run: git config --global core.autocrlf false
      - uses: actions/checkout@v5
        with:
          # `cargo install --git` cannot fetch from a shallow clone.
          fetch-depth: 0
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - if: runner.os == 'Linux'
        run: sudo apt-get update && sudo apt-get install --yes valgrind
      - run: packaging/release ${{ matrix.target }} npm
      - if: runner.os == 'Linux'
        run: CHECKS="archive deb wheel npm git" packaging/check --debug
      - if: runner.os != 'Linux'
        run: |
          unzip -q target/dist/*.zip -d target/unzipped
          (cd target/unzipped/* && ./bearerd demo)
          pipx run --spec target/dist/*.whl bearerd demo
          npm install --global --offline ./target/dist/*.tgz
          bearerd demo
      - uses: actions/upload-artifact@v4
        with:
          name: bearerd-${{ matrix.target }}
          path: target/dist
          if-no-files-found: error
