# Both hooks run the tofumirror on PATH, so that a commit and the shims use the same version.
- id: tofumirror-lock
  name: tofumirror lock
  description: Update each .terraform.lock.hcl and tofumirror.lock.
  language: system
  # pre-commit does not notice a new file, so the hook has to fail by itself when it writes one.
  entry: sh -c 'tofumirror lock --check "$@" >/dev/null 2>&1 || { tofumirror lock --quiet "$@"; exit 1; }' sh
  files: &configuration \.(tf|tofu|hcl|tfvars)(\.json)?$|(^|/)tofumirror\.lock$
  pass_filenames: false

- id: tofumirror-check
  name: tofumirror check
  description: Check that every root module can be initialised from the mirror.
  language: system
  entry: tofumirror check --quiet
  files: *configuration
  pass_filenames: false
