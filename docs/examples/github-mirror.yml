# Mirrors the providers listed in mirror/ to GHCR.
# Set the variable MIRROR_IMAGE to an image built from tofumirror's Containerfile.
name: Mirror providers

on:
  schedule:
    - cron: "17 3 * * *"
  push:
    branches: [main]
    paths: ["mirror/**"]
  workflow_dispatch:

# Allow one run at a time, because concurrent runs could overwrite each other's tags.
concurrency: provider-mirror

permissions:
  contents: read
  packages: write

jobs:
  mirror:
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
      - name: Publish, then compare with the origin
        run: |
          # OCI repository names must be lower case.
          store=ghcr.io/$(echo "$GITHUB_REPOSITORY" | tr '[:upper:]' '[:lower:]')
          tofumirror publish mirror/ --to "$store" --summary "$GITHUB_STEP_SUMMARY"
          tofumirror verify mirror/ --from "$store" --upstream --summary "$GITHUB_STEP_SUMMARY"
