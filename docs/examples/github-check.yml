# Fails a pull request whose root modules could not initialise from the mirror that github-mirror.yml publishes,
# or whose lock files are not what `tofumirror lock` or `tofumirror upgrade` writes.
name: Check the mirror

on: pull_request

permissions:
  contents: read
  packages: read

jobs:
  check:
    runs-on: ubuntu-latest
    container:
      image: ${{ vars.MIRROR_IMAGE }}
      # Run as the runner's user, which owns the workspace.
      options: --user 1001
    env:
      TOFUMIRROR_USERNAME: ${{ github.actor }}
      TOFUMIRROR_PASSWORD: ${{ secrets.GITHUB_TOKEN }}
    steps:
      - uses: actions/checkout@v4
      - run: |
          export TOFUMIRROR_SUMMARY="$GITHUB_STEP_SUMMARY"
          tofumirror check
          # Nothing is written, so the hashes that the mirror states will do, and no provider is downloaded.
          tofumirror lock --check --trust-mirror
