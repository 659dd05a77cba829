# Opens a pull request that moves every provider and module to its newest allowed version. It cannot push to the mirror.
# Set the secret UPGRADE_TOKEN to a token that can write contents and pull requests. With GITHUB_TOKEN no check would run.
name: Upgrade

on:
  schedule:
    - cron: "43 5 * * 1"
  workflow_dispatch:

permissions:
  contents: read
  packages: read

jobs:
  upgrade:
    runs-on: ubuntu-latest
    container:
      image: ${{ vars.MIRROR_IMAGE }}
      options: --user 1001
    env:
      TOFUMIRROR_USERNAME: ${{ github.actor }}
      TOFUMIRROR_PASSWORD: ${{ secrets.GITHUB_TOKEN }}
    steps:
      - uses: actions/checkout@v4
      - run: |
          tofumirror upgrade --summary upgrade.md
      - uses: peter-evans/create-pull-request@v7
        with:
          token: ${{ secrets.UPGRADE_TOKEN }}
          branch: tofumirror/upgrade
          add-paths: "*.terraform.lock.hcl,tofumirror.lock"
          commit-message: Upgrade providers and modules
          title: Upgrade providers and modules
          body-path: upgrade.md
