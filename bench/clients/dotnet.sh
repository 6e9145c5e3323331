#!/usr/bin/env bash
# Times the C# client against the binary that BEARERD_BIN names. Linux only.
set -euo pipefail
BEARERD_BIN=$(realpath "${BEARERD_BIN:?name a release build of bearerd}")
cd "$(dirname "$0")/../.."
# shellcheck source=.ci/dotnet.sh
. .ci/dotnet.sh

dotnet build bench/clients/dotnet --configuration Release --verbosity quiet
# The sandbox and the daemon inherit the core.
exec taskset --cpu-list 0 dotnet bench/clients/dotnet/bin/Release/net8.0/Bench.dll
