# This file is maintained automatically by "tofu init".
# Manual edits may be lost in future updates.

provider "registry.opentofu.org/acme/widget" {
  version     = "1.0.0"
  constraints = "1.0.0"
  hashes = [
    "h1:T4K+TEZQPNtu/pB1eLJXdeoz7OKakc3a0NgzjW2MV0I=",
    "h1:y4+RYpSiU22WbyxP/qjlWrGnSVxHjZpVkawQ9xiVx+A=",
    "zh:a11e4c5df27f5b411cb6df9cad599d25665afea5863210638e0530ffb23dd3f5",
    "zh:ac70cfc885a642c6ce7fbe706617530095a50aeb51858c995397d4711bbff689",
    "zh:c1f32b3020ec5de237cb8a5fcd3f9ae1b43bb9e61b4774e214234917773d3fe8",
  ]
}
