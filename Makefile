DURATION ?= 30m
SEED ?= 1
SCHEDULES ?= 10000
REPLAY ?= 0
VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo devel)
PLATFORMS := linux-amd64 linux-arm64 darwin-amd64 darwin-arm64
LINT_VERSION := 2.15.0

.PHONY: help demo setup test test-container clean-containers lint check sim soak bench dist

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "make %-17s %s\n", $$1, $$2 }' Makefile

demo: ## Show processes taking turns under one mutex
	@scripts/setup.sh zookeeper
	go run ./examples/demo

setup: ## Install what the tests need
	@scripts/setup.sh zookeeper jdk curator kazoo redis etcd

test: setup ## Run the tests, except those that need Docker
	go test -race ./...
	go test ./internal/liveness ./internal/line -run 'TestModel|TestAHundredThousand'

test-container: ## Run the tests that need Docker
	scripts/test-container.sh

clean-containers: ## Remove containers that a killed test left behind
	@for id in $$(docker ps -aq --filter label=docent.zktest); do docker rm -fv $$id; done

lint: ## Run golangci-lint
	scripts/lint.sh $(LINT_VERSION)

check: ## Build and vet, cross-build, and check what the recipes import
	scripts/check.sh

sim: ## Simulate SCHEDULES (10000) schedules from SEED (1), or REPLAY one
	@go run ./test/sim -seed $(SEED) -schedules $(SCHEDULES) -replay $(REPLAY)

soak: ## Inject faults for DURATION (30m)
	@scripts/setup.sh zookeeper
	go test ./test/faults -run TestSoak -timeout 0 -v -soak=$(DURATION)

bench: setup ## Run the benchmarks, with ARGS
	go run ./test/bench $(ARGS)

dist: ## Build static binaries of the command in dist/
	for platform in $(PLATFORMS); do \
		CGO_ENABLED=0 GOOS=$${platform%-*} GOARCH=$${platform#*-} go build -trimpath \
			-ldflags '-s -w -X main.version=$(VERSION)' -o dist/docent-$$platform ./cmd/docent || exit; \
	done
