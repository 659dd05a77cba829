# Providers for Google Cloud with Kubernetes. Each range selects the newest matching release, so a scheduled run keeps
# the mirror current without a dependency bot.
terraform {
  required_providers {
    google = {
      source  = "registry.opentofu.org/hashicorp/google"
      version = "~> 7.33"
    }
    kubernetes = {
      source  = "registry.opentofu.org/hashicorp/kubernetes"
      version = "~> 3.1"
    }
    random = {
      source  = "registry.opentofu.org/hashicorp/random"
      version = "~> 3.9"
    }
    tls = {
      source  = "registry.opentofu.org/hashicorp/tls"
      version = "~> 4.3"
    }
  }
}
