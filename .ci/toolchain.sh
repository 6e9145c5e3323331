# shellcheck shell=bash
# Finds a Rust for other platforms: rustup's if it can add the targets, else conda-forge's.
# CROSS_RUST names the folder that holds conda-forge's, so that checkouts can share one.

. .ci/common.sh

conda_rust_version=1.96.0
conda_rust=${CROSS_RUST:-$PWD/target/cross-rust}

# Puts conda-forge's Rust first on PATH, without the C compiler that comes with it.
use_conda_rust() {
    local tools=$conda_rust/rust-only
    if [ ! -d "$conda_rust/lib/rustlib/src" ]; then
        from_conda "$conda_rust" \
            {rust,rust-src,rust-std-aarch64-apple-darwin,rust-std-x86_64-pc-windows-msvc}"=$conda_rust_version"
    fi
    mkdir -p "$tools"
    ln -sf "$conda_rust"/bin/{cargo,cargo-clippy,clippy-driver,rustc,rustdoc} "$tools"
    PATH=$tools:$PATH
}
