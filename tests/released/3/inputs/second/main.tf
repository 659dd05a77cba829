terraform {
  required_providers {
    widget = { source = "acme/widget", version = "1.1.0+ent.1" }
  }
}
