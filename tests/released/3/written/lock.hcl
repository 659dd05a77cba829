# This file is maintained automatically by "tofu init".
# Manual edits may be lost in future updates.

provider "registry.opentofu.org/acme/widget" {
  version     = "1.1.0+ent.1"
  constraints = "~> 1.0"
  hashes = [
    "h1:BcC/F8sCszwNLKD2EyrPXKTy9OgemU3qET/X/vTEBpE=",
    "h1:y8NPS2nWCe1k70b+39I3ix2ihY9xQUqbxI1t6hkP9T8=",
    "zh:56caf121ecfdd0a2194285a9a29b33cc5a682e16b7ce20654487a3e0958b04eb",
    "zh:902308a06a4d5443f21f72225d525509bda677678dbe1d4276b1d48f035488a1",
    "zh:ac70cfc885a642c6ce7fbe706617530095a50aeb51858c995397d4711bbff689",
  ]
}
