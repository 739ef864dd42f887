# shellcheck shell=bash
# What tools/test and its siblings start with. Source it from the top of the checkout.

source tools/lib/test/common.sh

export LC_COLLATE=C
mkdir -p "${builds:=$root/build-test}" || exit
unset BERTH_BACKEND BERTH_DISABLE BERTH_TRACE

# What setting up a build with its tests takes.
# shellcheck disable=SC2034
TEST_PACKAGES=("${BUILD_PACKAGES[@]}" g++ libcriterion-dev libuv1-dev libasio-dev python3 jq curl spin
    libglib2.0-dev redis-tools qemu-utils "${CLIENT_PACKAGES[@]}")

# The space is there to be coped with.
shared=$(mktemp -d -t 'berth test.XXXXXX') || exit
# shellcheck disable=SC2034
scratch=$shared
trap 'wine_stop; rm -rf "$shared"' EXIT
