provider "acme/widget" {
  deny = ["1.0.0"]
}
