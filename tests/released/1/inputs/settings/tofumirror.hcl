to                 = "registry.example.com/settings/${namespace}/${type}"
modules            = true
modules_to         = "registry.example.com/settings-modules/${namespace}/${name}/${system}"
platforms          = "all"
latest             = 1
require_platforms  = true
require_signatures = true
signing_keys       = ["0324F0229598E62421627656D39B0EC4E14E6954"]

provider "acme/widget" {
  platforms          = ["linux_arm64"]
  latest             = "all"
  require_signatures = true
  signing_keys = [<<EOT
-----BEGIN PGP PUBLIC KEY BLOCK-----

xjMEXgvhABYJKwYBBAHaRw8BAQdAxO38bTiwsVGOjJmVWExGXCljnWYgzDGR+lIf
PrgaW5jNJlRlc3QgcHVibGlzaGVyIDxwdWJsaXNoZXJAZXhhbXBsZS5jb20+wngE
ExYIACAFAl4L4QAWIQQDJPAilZjmJCFidlbTmw7E4U5pVAIbAwAKCRDTmw7E4U5p
VBzkAPsGC/iMk47hvTQbVP+YAifPfcQz1t4HxoEu7z98UGPuowEAu3IR6sURGymk
bzBWnd7sZ3svQDB3QhpO5zGd+TUPvQo=
=GYuI
-----END PGP PUBLIC KEY BLOCK-----
EOT
  ]
}
