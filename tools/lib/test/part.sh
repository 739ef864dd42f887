#!/usr/bin/env bash
# part.sh BUILDS SHARED PART: one part of tools/test, which runs several of these at once.
# Results go to the ledger, so the exit code is 0 unless the part broke off.
set -uo pipefail

# shellcheck disable=SC2034
builds=$1 shared=$2 scratch=$2/part-$3
mkdir "$scratch" || exit
source tools/lib/test/common.sh
source tools/lib/test/variants.sh
source tools/lib/test/elsewhere.sh
source tools/lib/test/emulated.sh
source tools/lib/test/gvisor.sh
source tools/lib/test/wine10.sh
source tools/lib/test/kit.sh
source tests/packaging/release.sh
source tests/packaging/consumers.sh
source tests/packaging/abi.sh
source tests/packaging/reference.sh

declare -F "part_$3" >/dev/null || exit
"part_$3" </dev/null
exit 0
