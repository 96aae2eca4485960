#!/usr/bin/env bash
# Tests zktest/zkcontainer against the image named by ZKTEST_IMAGE. Without one,
# Debian and Ubuntu build an image from their packages and pull nothing; other
# systems use the official image.
set -euo pipefail
cd "$(dirname "$0")/.."

if ! docker info >/dev/null 2>&1; then
	echo "These tests need a running Docker engine that you may use." >&2
	exit 1
fi

if [[ -z ${ZKTEST_IMAGE:-} ]] && command -v dpkg >/dev/null; then
	export ZKTEST_IMAGE=docent-zookeeper:local
	export TESTCONTAINERS_RYUK_DISABLED=true # its image would have to be pulled
	if ! docker image inspect "$ZKTEST_IMAGE" >/dev/null 2>&1; then
		ZOOKEEPER_HOME='' scripts/setup.sh zookeeper
		echo "Building the image $ZKTEST_IMAGE"
		scripts/build-image.sh "$ZKTEST_IMAGE"
	fi
fi
exec go test -race -count=1 -tags container ./zktest/zkcontainer/...
