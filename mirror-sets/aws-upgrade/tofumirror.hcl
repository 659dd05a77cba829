# These settings are in a separate file because other tools would reject them in versions.tf.
# No destination is set here, so pass one with `--to`.

# Linux for CI runners, and macOS for laptops.
platforms = ["linux_amd64", "linux_arm64", "darwin_arm64"]

provider "hashicorp/aws" {
  # Root modules may not use the latest release yet, so mirror the three newest versions that match each entry.
  latest = 3
}
