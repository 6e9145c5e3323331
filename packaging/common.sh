# shellcheck shell=bash disable=SC2034
# What packaging/release and packaging/pack share. Sourced at the repository's root. Both also run
# under macOS's bash 3.2 and Git for Windows.

export CARGO_TARGET_DIR=$PWD/target
# The wheels' tags promise this version.
export MACOSX_DEPLOYMENT_TARGET=11.0

# A static program asks nothing of the C library, so it suits every Linux. The versions are the
# oldest that have tags for both architectures.
linux_tags() {
    echo "manylinux2014_$1.manylinux_2_17_$1.musllinux_1_1_$1"
}

# A row has a Rust target, Node's name for its platform, and its wheel's tags.
PLATFORMS="\
x86_64-unknown-linux-gnu linux-x64 $(linux_tags x86_64)
aarch64-unknown-linux-gnu linux-arm64 $(linux_tags aarch64)
x86_64-apple-darwin darwin-x64 macosx_${MACOSX_DEPLOYMENT_TARGET/./_}_x86_64
aarch64-apple-darwin darwin-arm64 macosx_${MACOSX_DEPLOYMENT_TARGET/./_}_arm64
x86_64-pc-windows-msvc win32-x64 win_amd64
x86_64-pc-windows-gnu win32-x64 win_amd64"

# describe TARGET: sets target, node_platform, wheel_tags, system and program, the built file.
describe() {
    while read -r target node_platform wheel_tags; do
        [ "$target" = "$1" ] || continue
        case $node_platform in
        linux-*) system=linux program=target/release/bearerd ;;
        darwin-*) system=macos program=target/$target/release/bearerd ;;
        win32-*) system=windows program=target/$target/release/bearerd.exe ;;
        esac
        return
    done <<<"$PLATFORMS"
    echo "$1 is neither npm nor one of: $(cut -d' ' -f1 <<<"$PLATFORMS" | xargs)" >&2
    exit 2
}
