module "tagged" {
  source = "git::https://origin.example.com/git/acme/net.git?ref=v1.0.0"
}

module "branch" {
  source = "git::https://origin.example.com/git/acme/net.git"
}
