#!/usr/bin/env bash
# Checks that the code builds everywhere it should, and that recipes stay lean.
set -euo pipefail
cd "$(dirname "$0")/.."

module=$(go list -m)

echo "Building and vetting"
go build ./...
go vet -tags container ./...

echo "Building everything for macOS, and the library for Windows"
GOOS=darwin GOARCH=arm64 go build ./...
go list -f '{{if .GoFiles}}{{.ImportPath}}{{end}}' ./... | grep -Ev "^$module/(cmd|test|examples)(/|$)" |
	GOOS=windows GOARCH=amd64 xargs go build

echo "Checking what the recipes compile"
modules=$(go list ./recipes/... | grep -v /internal/ | xargs go list -deps -f '{{with .Module}}{{.Path}}{{end}}' | sort -u)
if grep -Evx "$module|github.com/go-zookeeper/zk|golang.org/x/.*" <<<"$modules"; then
	echo "The recipes must not depend on the modules above." >&2
	exit 1
fi
# What a package's tests import ends up in its users' go.sum.
tested=$(go list -deps -test ./recipes/...)
if grep -m1 testcontainers <<<"$tested"; then
	echo "The recipes' tests must not depend on testcontainers." >&2
	exit 1
fi
