# shellcheck shell=bash
# Puts Node 22 or newer on PATH, and installs the packages of tests/interop. Sourced at the repository's root.

. .ci/common.sh

has_recent_node() {
    node -e 'process.exit(parseInt(process.versions.node) >= 22 ? 0 : 1)' 2>/dev/null
}

has_recent_node || PATH=$PWD/target/node/bin:$PATH
has_recent_node || from_conda "$PWD/target/node" 'nodejs>=22'

# Installs a folder's locked packages, unless they are there.
install_packages() {
    if ! cmp -s "$1/package-lock.json" "$1/node_modules/.installed"; then
        (cd "$1" && npm ci --ignore-scripts && cp package-lock.json node_modules/.installed)
    fi
}

install_packages tests/interop
