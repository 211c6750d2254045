# Every Go module of the repository. Heavy judges and rivals live in modules of their own.
MODULES := . $(patsubst %/go.mod,%,$(wildcard test/*/go.mod bench/*/*/go.mod))

# kustomize can load Go plugins, which we refuse. With cgo, that alone makes the linker keep 50 MB of unused code.
export GOFLAGS := $(shell go env GOFLAGS) -tags=kustomize_disable_go_plugin_support

# The race detector costs several times the CPU, so `make test` keeps it for our own concurrency.
RACE := ./converge ./converge/internal/fence ./converge/internal/watch ./apply/... ./poll/... ./settletest/... \
	./internal/remote/... ./internal/kube/apitap \
	./internal/checker/check/proxy ./internal/checker/top/audit ./internal/checker/top/live \
	./internal/controllers/cloudprofile/glance ./internal/controllers/cloudprofile/oci ./internal/controllers/dns/lookup
# The race detector needs cgo, which Go turns off where there is no C compiler.
RACE_FLAG = $(if $(filter 1,$(shell go env CGO_ENABLED)),-race)
NO_RACE_NOTE := The race detector was off, because it needs a C compiler; on Debian: apt-get install gcc
# Packages start in the order given, so the longest come first and the short ones fill the end.
LONGEST := ./test/system ./internal/controllers/dns ./internal/controllers/provider ./internal/controllers/guard \
	./internal/cli ./internal/controllers/cloudprofile ./internal/checker/check ./test/release ./test/manual
# With -e, a package that is broken or misspelt is listed too, and go test reports it.
list = $(shell go list -e -find $(1))
# bench/ has no tests, and linking it would be wasted.
SELECTED = $(filter-out $(call list,./bench/...),$(call list,$(or $(PACKAGES),$(LONGEST) ./...)))
# Tests wait for much of their time, so one package more than there are cores keeps those busy.
PACKAGES_AT_ONCE ?= $(shell expr $$(getconf _NPROCESSORS_ONLN) + 1)
# GOGC also reaches the linker and kube-apiserver, and trades memory for CPU.
GO_TEST = GOGC=$${GOGC:-200} go test -vet=off -p=$(PACKAGES_AT_ONCE) -timeout=40m $(TESTFLAGS)

PACKAGES ?=
TESTFLAGS ?=
SUMMARYFLAGS ?=
BENCH ?= .
ROUNDS ?= 10
SEED ?= $(shell date +%s)
VERSION ?= $(shell git describe --tags --always --dirty)
PLATFORMS ?= linux/amd64,linux/arm64,darwin/amd64,darwin/arm64
DIST ?= dist
REGISTRY ?=
CHART_FILES := charts/settle/files

.DEFAULT_GOAL := help
.PHONY: help build demo test test-json test-race soak bench dist generate lint vet control-plane gardener

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  make %-14s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

build: ## Build bin/settle
	@echo 'Building settle. The first time, Go downloads and compiles its modules, which takes several minutes.' >&2
	go build -o bin/settle ./cmd/settle

demo: build ## Watch a release go from preview to supported, on a local control plane
	bin/settle demo

test: SHELL := bash
test: control-plane ## Run every test, or those of PACKAGES, and name what was skipped; TESTFLAGS adds flags
	@set -o pipefail; status=0; \
	$(MAKE) --silent --no-print-directory test-json | \
		go run ./tools/testsummary $(filter -v,$(TESTFLAGS)) $(SUMMARYFLAGS) || status=1; \
	$(if $(RACE_FLAG),,echo '$(NO_RACE_NOTE)';) \
	exit $$status

# $(call test_json,PACKAGES,FLAGS) tests the packages, if there are any.
test_json = $(if $(1),$(GO_TEST) -json $(2) $(1) || status=1;)

test-json:
	$(if $(SELECTED),,$(error PACKAGES names no package with tests; write them as ./apply or ./converge/...))
	$(if $(filter %/controllers/cloudprofile,$(SELECTED)),$(MAKE) gardener)
	@echo 'Compiling and running the tests. All of them take about 15 minutes on two cores, and more the first time.' >&2
	@status=0; \
	$(call test_json,$(filter $(SELECTED),$(call list,$(RACE))),$(RACE_FLAG)) \
	$(call test_json,$(filter %/checker/check,$(if $(RACE_FLAG),$(SELECTED))),-race -run='^TestProxy') \
	$(call test_json,$(filter-out $(call list,$(RACE)),$(SELECTED))) \
	for module in $(if $(PACKAGES),,$(filter test/%,$(MODULES))); do \
		(cd $$module && $(GO_TEST) -json ./...) || status=1; \
	done; \
	exit $$status

test-race: control-plane gardener ## Run all tests of the main module with the race detector
	$(GO_TEST) -race -p=2 $(LONGEST) ./...

soak: control-plane ## Run all controllers under faults for ROUNDS rounds; SEED repeats a run
	go test -v -count=1 -timeout=0 $(TESTFLAGS) -run='^TestSoak$$' ./test/system -soak.rounds=$(ROUNDS) -soak.seed=$(SEED)

bench: control-plane ## Run the benchmarks, one at a time; BENCH selects some
	go test -p=1 -run='^$$' -bench='$(BENCH)' -benchtime=1x -timeout=0 ./bench/...

dist: ## Build archives, an OCI image, the chart and checksums into DIST, for PLATFORMS
	go run ./tools/dist -version='$(VERSION)' -platforms='$(PLATFORMS)' -registry='$(REGISTRY)' -out='$(DIST)'

generate: ## Regenerate deep copies, CRDs, RBAC, the chart's copies of both, and the manual's reference
	go generate ./...
	go run ./tools/apidocs
	go run ./tools/docgen
	@# Copies, because Flux drops symbolic links.
	rm -rf $(CHART_FILES)/crd $(CHART_FILES)/rbac
	cp -R config/crd config/rbac $(CHART_FILES)
	rm -r $(CHART_FILES)/crd/stand-ins $(CHART_FILES)/crd/README.md

lint: ## Run golangci-lint on all code and tests
	@command -v golangci-lint >/dev/null || { echo 'make lint needs golangci-lint 2: https://golangci-lint.run' >&2; exit 2; }
	@status=0; for module in $(MODULES); do \
		(cd $$module && golangci-lint run --config '$(CURDIR)/.golangci.yml' ./...) || status=1; \
	done; exit $$status

vet: ## Run go vet
	@status=0; for module in $(MODULES); do go -C $$module vet ./... || status=1; done; exit $$status

control-plane: ## Find kube-apiserver, or install it into the user's cache
	@echo 'Looking for kube-apiserver. The first time, it is downloaded or built.' >&2
	@go run ./internal/kube/localcluster/kubebin/install >/dev/null

gardener: ## Build Gardener's API server, which the cloud profile tests start, into Go's cache
	@echo "Preparing Gardener's API server. The first time, it is built, which takes several minutes." >&2
	@go -C test/conformance tool -n gardener-apiserver >/dev/null
