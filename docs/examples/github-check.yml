# Checks a pull request against the mirror that github-mirror.yml publishes, and initialises its root modules from there.
# Set the variable TOFU_IMAGE to an image that has tofumirror, git, OpenTofu, and GNU tar for the cache.
name: Check

on:
  pull_request:
  # A pull request starts from the default branch's cache, and cannot change that.
  push:
    branches: [main]

permissions:
  contents: read
  packages: read

jobs:
  check:
    runs-on: ubuntu-latest
    container:
      image: ${{ vars.TOFU_IMAGE }}
      # Run as the runner's user, which owns the workspace.
      options: --user 1001
    env:
      TOFUMIRROR_USERNAME: ${{ github.actor }}
      TOFUMIRROR_PASSWORD: ${{ secrets.GITHUB_TOKEN }}
      ROOT_MODULES: stacks/app stacks/network
    steps:
      - uses: actions/checkout@v4
      - uses: actions/cache@v4
        with:
          path: ~/.cache/tofumirror
          key: tofumirror-${{ hashFiles('**/.terraform.lock.hcl', 'tofumirror.lock') }}
          restore-keys: tofumirror-
      - name: Check the mirror and the lock files
        run: |
          tofumirror check --summary "$GITHUB_STEP_SUMMARY"
          # Nothing is written, so the hashes that the mirror states will do, and no provider is downloaded.
          tofumirror lock --check --trust-mirror --summary "$GITHUB_STEP_SUMMARY"
          tofumirror shim install "$HOME/shims"
          echo "$HOME/shims" >>"$GITHUB_PATH"
      - name: Initialise from the mirror
        run: |
          for root in $ROOT_MODULES; do
            tofu -chdir="$root" init -backend=false -lockfile=readonly
          done
