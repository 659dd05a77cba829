# Mirrors what this repository's root modules need to GHCR.
# Set the variable MIRROR_IMAGE to an image built from tofumirror's Containerfile.
# Start with `tofumirror init ghcr.io/OWNER/REPOSITORY`, in lower case, and commit the file that it writes.
name: Mirror

on:
  schedule:
    - cron: "17 3 * * *"
  push:
    branches: [main]
  workflow_dispatch:
    inputs:
      commit:
        description: The full ID of a pull request's commit, to mirror that instead

# Allow one run at a time, because concurrent runs could overwrite each other's tags.
concurrency: mirror

permissions:
  contents: read
  packages: write

jobs:
  publish:
    if: github.ref == 'refs/heads/main'
    runs-on: ubuntu-latest
    container:
      image: ${{ vars.MIRROR_IMAGE }}
      # Run as the runner's user, which owns the workspace. For git over SSH, add that user to the image.
      options: --user 1001
    env:
      TOFUMIRROR_USERNAME: ${{ github.actor }}
      TOFUMIRROR_PASSWORD: ${{ secrets.GITHUB_TOKEN }}
      COMMIT: ${{ inputs.commit }}
    steps:
      - uses: actions/checkout@v4
      - name: Publish what is locked, then compare with the origin
        run: |
          export TOFUMIRROR_SUMMARY="$GITHUB_STEP_SUMMARY"
          if [ -n "${COMMIT:-}" ]; then
            git fetch origin "$COMMIT"
            git worktree add --force --detach .proposed FETCH_HEAD
            # The commit must not choose the policy or the destination.
            export TOFUMIRROR_SETTINGS="$PWD/tofumirror.hcl"
            cd .proposed
          fi
          tofumirror publish
          tofumirror verify --upstream
          tofumirror outdated
