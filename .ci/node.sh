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

if ! cmp -s tests/interop/package-lock.json tests/interop/node_modules/.installed; then
    (cd tests/interop && npm ci && cp package-lock.json node_modules/.installed)
fi
