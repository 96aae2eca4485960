#!/usr/bin/env bash
# Usage: scripts/lint.sh VERSION
# Runs that version of golangci-lint, from Go's bin directory, over all the code.
set -euo pipefail
cd "$(dirname "$0")/.."

bin=$(go env GOBIN)
lint=${bin:-$(go env GOPATH | cut -d: -f1)/bin}/golangci-lint
if [[ $("$lint" version --short 2>/dev/null) != "$1" ]]; then
	echo "Installing golangci-lint $1 as $lint"
	go install "github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$1"
fi
exec "$lint" run --allow-serial-runners --build-tags container ./...
