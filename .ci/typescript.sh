# shellcheck shell=bash
# Builds the TypeScript client and its example. Sourced at the repository's root.

. .ci/node.sh

for project in client/typescript examples/typescript; do
    install_packages "$project"
    rm -rf "$project/dist"
    npm --prefix "$project" run --silent build
done
