LINT_VERSION := v2.15.0
LINT := bin/golangci-lint-$(LINT_VERSION)/golangci-lint
VERSION ?= $(shell git describe --tags --always --dirty)
PLATFORMS ?= linux-amd64 linux-arm64 darwin-amd64 darwin-arm64 windows-amd64 windows-arm64

.PHONY: run test test-postgres test-crashes test-packages dist lint generate bench install screenshots

# Flags for serve go in ARGS, as in: make run ARGS="--listen 127.0.0.1:9000"
run:
	@go build -o bin/switchboard ./cmd/switchboard
	@exec bin/switchboard serve $(ARGS)

# A suite that needs more than Go runs if that is on PATH, and otherwise says how to enable it.
test:
	@go run ./internal/e2e/missing
	go test -parallel 4 $(TESTFLAGS) ./...

# The store's suite and the end-to-end suite again, on a PostgreSQL server that they start.
test-postgres:
	SWITCHBOARD_TEST_POSTGRES=1 go test $(TESTFLAGS) ./store ./internal/e2e/...

test-crashes:
	go test ./internal/e2e -run KillLosesNothing -v -count 1 -timeout 1h -crashes 200

# It tests the last commit, and not the working tree.
test-packages:
	go test ./internal/e2e -run PackagesRun -count 1 -packages

# Static binaries, and their checksums, in bin/dist.
dist:
	rm -rf bin/dist
	for p in $(PLATFORMS); do \
		case $$p in windows-*) exe=.exe ;; *) exe= ;; esac; \
		CGO_ENABLED=0 GOOS=$${p%-*} GOARCH=$${p#*-} go build -trimpath -ldflags "-s -w -X switchboard/internal/app.Version=$(VERSION)" \
			-o bin/dist/switchboard-$(VERSION)-$$p$$exe ./cmd/switchboard || exit; \
	done
	cd bin/dist && $(if $(shell command -v sha256sum),sha256sum,shasum -a 256) switchboard-* > SHA256SUMS

lint: $(LINT)
	go build ./...
	go vet ./...
	$(LINT) run

$(LINT):
	GOBIN="$(CURDIR)/$(@D)" go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(LINT_VERSION)

generate:
	go tool templ fmt -log-level warn web/view
	go generate ./...

# Takes about 20 minutes. Needs Node.js and PostgreSQL.
bench:
	go test ./internal/bench -run '^$$' -bench . -benchtime 1x -timeout 1h $(BENCHFLAGS)

install:
	go install ./cmd/switchboard

# Saves a picture of every page in bin/screenshots, and renews the README's two. Needs Chromium and Node.js.
screenshots:
	mkdir -p bin/screenshots
	SWITCHBOARD_TEST_ALL=1 go test ./internal/e2e -run EveryPageFitsItsScreen -screenshots "$(CURDIR)/bin/screenshots"
	cp bin/screenshots/readme-endpoints-night.png docs/endpoints.png
	cp bin/screenshots/readme-consent-night.png docs/consent.png
