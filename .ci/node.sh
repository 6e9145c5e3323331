# shellcheck shell=bash
# Puts Node 22 or newer on PATH, and installs the packages of tests/interop. Sourced at the repository's root.

has_recent_node() {
    node -e 'process.exit(parseInt(process.versions.node) >= 22 ? 0 : 1)' 2>/dev/null
}

has_recent_node || PATH=$PWD/target/node/bin:$PATH
if ! has_recent_node; then
    if ! command -v micromamba >/dev/null; then
        echo "install Node 22 or newer, or micromamba, which then installs it" >&2
        exit 1
    fi
    micromamba create --yes --quiet --prefix "$PWD/target/node" --channel conda-forge 'nodejs>=22'
    hash -r
fi

# Installs a folder's locked packages, unless they are there.
install_packages() {
    if ! cmp -s "$1/package-lock.json" "$1/node_modules/.installed"; then
        (cd "$1" && npm ci --ignore-scripts && cp package-lock.json node_modules/.installed)
    fi
}

# Exports BEARERD_BINARY: the one that it already names, or else a new debug build.
choose_binary() {
    if [ -z "${BEARERD_BINARY:-}" ]; then
        cargo build --locked --package bearerd --bin bearerd
        BEARERD_BINARY=${CARGO_TARGET_DIR:-target}/debug/bearerd
    fi
    BEARERD_BINARY=$(realpath "$BEARERD_BINARY")
    export BEARERD_BINARY
}

install_packages tests/interop
