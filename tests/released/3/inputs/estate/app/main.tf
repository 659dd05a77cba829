terraform {
  required_providers {
    widget = { source = "acme/widget", version = "1.0.0" }
  }
}

module "registry" {
  source  = "acme/network/aws"
  version = "2.0.0"
}

module "tagged" {
  source = "git::https://origin.example.com/git/acme/net.git?ref=v1.0.0"
}

module "branch" {
  source = "git::https://origin.example.com/git/acme/net.git?ref=main"
}

module "default_branch_with_submodule" {
  source = "git::https://origin.example.com/git/acme/top.git"
}
