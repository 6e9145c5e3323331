# shellcheck shell=bash
# Puts the .NET 8 SDK on PATH. Sourced at the repository's root.

. .ci/common.sh

export DOTNET_CLI_TELEMETRY_OPTOUT=1 DOTNET_NOLOGO=1 DOTNET_CLI_WORKLOAD_UPDATE_NOTIFY_DISABLE=1
export DOTNET_GENERATE_ASPNET_CERTIFICATE=0 DOTNET_SYSTEM_GLOBALIZATION_INVARIANT=1
# No build server outlives the script.
export MSBUILDDISABLENODEREUSE=1 UseSharedCompilation=false

has_dotnet() {
    dotnet --list-sdks 2>/dev/null | grep '^8\.' >/dev/null
}

has_dotnet || PATH=$PWD/target/dotnet/lib/dotnet:$PATH
has_dotnet || from_conda "$PWD/target/dotnet" dotnet-sdk=8
