# The AWS provider and the utility providers that common AWS modules require, at exact versions that Renovate can update.
# Each source includes the hostname, because Renovate would otherwise look it up in Terraform's registry.
terraform {
  required_providers {
    aws = {
      source  = "registry.opentofu.org/hashicorp/aws"
      version = "6.52.0"
    }
    http = {
      source  = "registry.opentofu.org/hashicorp/http"
      version = "3.6.0"
    }
    local = {
      source  = "registry.opentofu.org/hashicorp/local"
      version = "2.9.0"
    }
    null = {
      source  = "registry.opentofu.org/hashicorp/null"
      version = "3.3.0"
    }
    random = {
      source  = "registry.opentofu.org/hashicorp/random"
      version = "3.9.0"
    }
    tls = {
      source  = "registry.opentofu.org/hashicorp/tls"
      version = "4.3.0"
    }
  }
}
