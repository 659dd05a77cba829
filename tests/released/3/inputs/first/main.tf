terraform {
  required_providers {
    widget = { source = "acme/widget", version = "1.0.0" }
  }
}

module "network" {
  source  = "acme/network/aws"
  version = "2.0.0"
}
