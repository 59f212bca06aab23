.PHONY: build demo frames test race bench docs

PACKAGES = ./...

build:
	go build -o bin/weft ./cmd/weft

demo: build
	@go run ./examples/demo bin/weft

# Plugins need a C compiler.
frames: build
	@rm -rf bin/frames
	@go run ./examples/frames bin/weft bin/frames

# Tests that lack root or a program skip, and say so in a file. NO_SKIPS=1 makes that a failure.
test:
	@skips=$$(mktemp); trap 'rm -f "$$skips"' EXIT; \
	WEFT_SKIPS="$$skips" go test -count=1 -timeout 15m -parallel 4 $(TESTFLAGS) $(PACKAGES) || exit 1; \
	if [ -s "$$skips" ]; then \
		sort -u "$$skips" | awk '{ printf "%s%s", $$1 == lack ? ", " : (NR == 1 ? "skipped:" : ";") " for lack of " $$1 ": ", $$2; lack = $$1 } END { print "" }'; \
		[ -z "$(NO_SKIPS)" ]; \
	fi

# Most tests step the workers on one thread. These packages have threads of their own.
THREADED = ./vector ./dataplane/... ./cli/... ./test/e2e \
	$(patsubst %,./nodes/%/...,bridge ipfix kafka lcp memif nat/journal police sets stream trace)

race:
	@CGO_ENABLED=1 $(MAKE) --no-print-directory test TESTFLAGS='-race -short' PACKAGES='$(THREADED)'

bench: build
	bin/weft bench

docs: build
	bin/weft reference > docs/reference.md
