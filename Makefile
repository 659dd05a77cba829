SET ?= small

PROVIDERS_small := http random tls
PROVIDERS_estate := $(PROVIDERS_small) aws google kubernetes local null
WORKFLOWS := $(wildcard .github/workflows/*.yml docs/examples/github-*.yml)

.PHONY: help test lint cross smoke demo package dist bench docs

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z]+:.*## / { printf "make %-7s %s\n", $$1, $$2 }' Makefile

# A test often waits for a server or the disk, so one thread for each core leaves the cores idle.
test: export RUST_TEST_THREADS ?= $(shell echo $$(($$(getconf _NPROCESSORS_ONLN) + 4)))
test: ## Run every test, with real OpenTofu and two real registries
	@scripts/tools tofu terraform terragrunt registry gitea oras crane skopeo cosign gpg strace terraform-provider-random \
		syft go go1.17 terraform1.15 pre-commit tflint checkov
	cargo test --workspace --locked

lint: ## Check formatting, Rust, C, shell scripts and workflows
	@scripts/tools shellcheck actionlint
	cargo fmt --all --check
	cargo clippy --workspace --all-targets --locked -- -D warnings
	.tools/bin/shellcheck .ci/run $(filter-out %.c,$(wildcard scripts/*)) crates/testkit/examples/bench/*.sh crates/serve/src/client/*.sh
	cc -Wall -Wextra -Werror -fsyntax-only scripts/*.c
	$(if $(WORKFLOWS),.tools/bin/actionlint -shellcheck .tools/bin/shellcheck $(WORKFLOWS))

cross: ## Run clippy on the product for Windows and macOS
	scripts/cross

smoke: ## Take one root module from its origin to `tofu init`, as the release workflow does on each system
	@scripts/tools tofu gpg
	cargo build --locked --bin tofumirror
	PATH="$(CURDIR)/.tools/bin:$$PATH" scripts/smoke target/debug/tofumirror

demo: ## Mirror a provider and two modules on loopback, then run `tofu apply` from the mirror
	@scripts/tools tofu registry terraform-provider-random
	cargo build --locked --bin tofumirror --example demo
	@cargo run --locked --quiet --example demo

package: ## Package the crates, install from the packages alone, and run the demo with the result
	@scripts/tools tofu registry terraform-provider-random
	scripts/package cargo run --locked --quiet --example demo --

dist: ## Build the archive in target/dist, and run the demo with the binary from it (TARGET=a Rust target)
	@scripts/tools tofu registry terraform-provider-random
	scripts/dist $(if $(TARGET),--target $(TARGET)) cargo run --locked --quiet --example demo --

bench: ## Time tofumirror beside its peers (SET=small, estate, fleet, thousand, layout or project; MOVES=names)
	@scripts/tools tofu terraform terragrunt registry oras crane $(addprefix terraform-provider-,$(PROVIDERS_$(SET)))
	cargo build --locked --release --bin tofumirror --example bench
	@cargo run --locked --release --quiet --example bench -- $(SET) $(MOVES)

docs: ## Regenerate the command-line reference
	REWRITE_CLI_REFERENCE=1 cargo test -p tofumirror cli_reference
