# shellcheck shell=bash
# What the scripts here share. Sourced at the repository's root.

build_dir=${CARGO_TARGET_DIR:-target}
[[ $build_dir = /* ]] || build_dir=$PWD/$build_dir

as_root() {
    if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

# from_debian PACKAGE...: installs them, unless they are there.
from_debian() {
    if ! command -v apt-get >/dev/null; then
        echo "install these, which have the names that Debian gives them: $*" >&2
        exit 1
    fi
    dpkg --status "$@" &>/dev/null && return
    as_root apt-get update -qq
    as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "$@"
}

# from_conda FOLDER PACKAGE...: installs them there from conda-forge.
from_conda() {
    if ! command -v micromamba >/dev/null; then
        echo "install ${*:2}, or micromamba, which then does that" >&2
        exit 1
    fi
    micromamba create --yes --quiet --prefix "$1" --channel conda-forge "${@:2}"
    hash -r
}

# recent_python MINOR: prints a Python that is 3.MINOR or newer.
recent_python() {
    local python=python3 folder=$build_dir/python-3.$1
    if ! python3 -c "import sys; sys.exit(sys.version_info < (3, $1))"; then
        python=$folder/bin/python
        [ -x "$python" ] || from_conda "$folder" "python=3.$1" >&2 || return
    fi
    echo "$python"
}

# pip_install PYTHON ARGUMENT...
pip_install() {
    "$1" -m pip install --quiet --disable-pip-version-check "${@:2}"
}

# Exports BEARERD_BIN: the binary that it already names, or else a new debug build.
choose_binary() {
    if [ -z "${BEARERD_BIN:-}" ]; then
        cargo build --locked --package bearerd --bin bearerd
        BEARERD_BIN=$build_dir/debug/bearerd
    fi
    BEARERD_BIN=$(realpath "$BEARERD_BIN")
    export BEARERD_BIN
}
