for         = "tofu"
modules     = "all"
exclude     = ["skipped"]
direct      = ["git.example.com"]
hosts       = ["origin.example.com"]
minimum_age = "7d"
allow       = ["acme/*", "acme/*/*", "origin.example.com/git/acme/*", "tofu"]

provider "acme/widget" {
  deny        = ["0.9.0", ">= 3.0, < 3.2"]
  minimum_age = "0d"
}

module "acme/network/aws" {
  deny = ["1.4.0"]
}

tofu {
  versions     = ["~> 1.11.0"]
  url          = "https://origin.example.com/files/tofu"
  signing_keys = ["DCFE3758CF74F4E0731DA53B1515BDA7A00B174D"]
}
