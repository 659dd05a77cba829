# The provider that `make demo` mirrors. The version must match the one that scripts/tools downloads.
terraform {
  required_providers {
    random = {
      source  = "registry.opentofu.org/hashicorp/random"
      version = "3.9.0"
    }
  }
}
