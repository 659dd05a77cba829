#!/usr/bin/env bash
# One version without tofumirror: `tofu providers mirror` and oras for both platforms at once, then oras for the index.
# Usage: with-oras.sh HOST/PREFIX NAMESPACE/TYPE:VERSION. It does nothing if the tag exists.
set -euo pipefail

address=${2%:*} version=${2#*:} repository=$1/${2%:*}
if oras resolve --plain-http=false "$repository:$version" >/dev/null 2>&1; then exit; fi

cd "$(mktemp -d)"
cat >versions.tf <<HCL
terraform {
  required_providers {
    it = { source = "$address", version = "$version" }
  }
}
HCL

# Distribution sometimes refuses a manifest while another push is writing the same config blob.
twice() {
  "$@" || "$@"
}

# Prints the index's entry for one architecture. It is pushed without a tag, so its digest has to come from here.
push() {
  tofu providers mirror "-platform=linux_$1" "$1" >&2
  cd "$1/registry.opentofu.org/$address"
  twice oras push --plain-http=false --artifact-type application/vnd.opentofu.provider-target \
    --format go-template='{"mediaType":"{{.mediaType}}","artifactType":"{{.artifactType}}","digest":"{{.digest}}","size":{{.size}}' \
    "$repository" "terraform-provider-${address#*/}_${version}_linux_$1.zip:archive/zip"
  printf ',"platform":{"os":"linux","architecture":"%s"}}' "$1"
}
push amd64 >amd64.json &
(push arm64) >arm64.json
wait $!

cat >index.json <<JSON
{
  "schemaVersion": 2,
  "mediaType": "application/vnd.oci.image.index.v1+json",
  "artifactType": "application/vnd.opentofu.provider",
  "manifests": [$(cat amd64.json), $(cat arm64.json)]
}
JSON
oras manifest push --plain-http=false "$repository:$version" index.json
