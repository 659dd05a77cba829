to                 = "registry.example.com/settings/${namespace}/${type}"
modules_to         = "registry.example.com/settings-modules/${namespace}/${name}/${system}"
for                = "tofu"
modules            = "all"
exclude            = ["skipped"]
direct             = ["git.example.com"]
hosts              = ["origin.example.com"]
platforms          = ["linux_amd64"]
latest             = 1
require_platforms  = true
require_signatures = true
signing_keys       = ["DCFE3758CF74F4E0731DA53B1515BDA7A00B174D"]
minimum_age        = "7d"
allow              = ["acme/*", "acme/*/*", "origin.example.com/git/acme/*", "tofu"]

provider "acme/widget" {
  platforms          = "all"
  latest             = "all"
  deny               = ["0.9.0", ">= 3.0, < 3.2"]
  minimum_age        = "0d"
  require_signatures = true
  signing_keys = [<<EOT
-----BEGIN PGP PUBLIC KEY BLOCK-----

xjMEXgvhABYJKwYBBAHaRw8BAQdA3ZsLFAdO4GZnGmxna1G6nurRlR278nkzBhSL
MNcj1E7NJlRlc3QgcHVibGlzaGVyIDxwdWJsaXNoZXJAZXhhbXBsZS5jb20+wngE
ExYIACAFAl4L4QAWIQTc/jdYz3T04HMdpTsVFb2noAsXTQIbAwAKCRAVFb2noAsX
TfW2AP9K6QtLorBaFSFq0WfEI85sd2GcowtfCaJ5oceIf/WHrwEAkA1p8c4/h43J
CYthVCslQ7uDg5CkXzcVbWKx+WNhQwg=
=VUmr
-----END PGP PUBLIC KEY BLOCK-----
EOT
  ]
}

module "acme/network/aws" {
  deny        = ["1.4.0"]
  minimum_age = "0d"
}

tofu {
  versions     = ["~> 1.11.0"]
  url          = "https://origin.example.com/files/tofu"
  signing_keys = ["DCFE3758CF74F4E0731DA53B1515BDA7A00B174D"]
  platforms    = ["linux_amd64", "windows_amd64"]
  latest       = 1
  deny         = ["1.11.0"]
  minimum_age  = "1d"
}
