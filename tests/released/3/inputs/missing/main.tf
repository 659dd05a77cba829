terraform {
  required_providers {
    widget = { source = "acme/widget", version = "9.0.0" }
  }
}
