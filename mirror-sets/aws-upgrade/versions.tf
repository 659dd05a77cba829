# Two major versions of one provider, for when only some of your root modules have been upgraded.
#
# tofumirror selects versions for each entry separately. OpenTofu would require one version to satisfy both, so
# `tofu init` fails on this file. If you need `tofu init` or Dependabot to work, put each major version in its own folder.
# With Renovate, add this rule to keep `aws-v5` on version 5:
# { "matchDepNames": ["aws-v5"], "allowedVersions": "<6" }
terraform {
  required_providers {
    aws-v5 = {
      source  = "registry.opentofu.org/hashicorp/aws"
      version = "~> 5.0"
    }
    aws-v6 = {
      source  = "registry.opentofu.org/hashicorp/aws"
      version = "~> 6.52"
    }
    random = {
      source  = "registry.opentofu.org/hashicorp/random"
      version = "3.9.0"
    }
  }
}
