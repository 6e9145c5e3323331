name: CI

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:

permissions:
  contents: read

jobs:
  checks:
    runs-on: ubuntu-latest
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v5
        with:
          # .ci/upgrade builds the last release.
          fetch-depth: 0
          persist-credentials: false
      - uses: mamba-org/setup-micromamba@v2
      # Ubuntu otherwise keeps .ci/loopback-only from making its network namespace.
      - run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - run: .ci/run

  test:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: cargo clippy --locked --workspace --all-targets --all-features -- -D warnings
      - run: cargo test --locked --workspace
      - run: cargo build --locked --release
      - uses: actions/upload-artifact@v4
        if: runner.os != 'Linux'
        with:
          name: bearerd-${{ runner.os }}-${{ runner.arch }}
          path: target/release/bearerd${{ runner.os == 'Windows' && '.exe' || '' }}
          if-no-files-found: error

  packages:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v5
        with:
          # `cargo install --git` cannot fetch from a shallow clone.
          fetch-depth: 0
          persist-credentials: false
      - run: sudo apt-get update && sudo apt-get install --yes valgrind
      - run: packaging/release
      - run: packaging/check
      - uses: actions/upload-artifact@v4
        with:
          name: bearerd-Linux-${{ runner.arch }}
          path: target/dist
          if-no-files-found: error
