# Every target needs only Go and make. The sandbox installs etcd and the Kubernetes programs on first use.

BINARY := bin/dovetail
GOLANGCI_LINT_VERSION := 2.12.2
GOLANGCI_LINT ?= $(or $(shell command -v golangci-lint),go run github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$(GOLANGCI_LINT_VERSION))

.PHONY: build demo test test-short lint generate check-generated bench bench-engine clean

build:
	go build -o $(BINARY) ./cmd/dovetail

# Starts a sandbox, scales an example workload up and down, and cleans up.
demo: build
	$(BINARY) sandbox demo

# Packages run one after another, so that only one sandbox is up at a time.
test:
	go test -p 1 -timeout 45m ./...

# Leaves out the tests that start a control plane.
test-short:
	go test -short ./...

lint:
	go vet ./...
	$(GOLANGCI_LINT) run ./...

generate:
	go generate ./...

# Generates again in a copy of the tree, and fails if anything differs.
check-generated:
	go mod tidy -diff
	@copy=$$(mktemp -d) && trap 'rm -rf "$$copy"' EXIT && \
		cp -R go.mod go.sum api "$$copy" && (cd "$$copy" && go generate ./api/...) && \
		diff -r api "$$copy/api" || { echo "Generated files are out of date: run 'make generate'."; exit 1; }

# PEER=/path/to/binary measures another controller beside Dovetail. ARGS go to `dovetail sandbox bench`.
bench: build
	$(BINARY) sandbox bench $(if $(PEER),--peer '$(PEER)') $(ARGS)

bench-engine:
	go test -run '^$$' -bench . ./internal/engine

clean:
	rm -rf bin dist
