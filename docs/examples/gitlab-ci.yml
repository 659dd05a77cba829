# Mirrors what this project's root modules need to its container registry, and checks merge requests against it.
# Add a pipeline schedule, and set MIRROR_IMAGE to an image built from tofumirror's Containerfile.
# Start with `tofumirror init REGISTRY/GROUP/PROJECT`, and commit the file that it writes.
.tofumirror:
  image:
    name: $MIRROR_IMAGE
    entrypoint: [""]
  variables:
    TOFUMIRROR_USERNAME: gitlab-ci-token
    TOFUMIRROR_PASSWORD: $CI_JOB_TOKEN
  artifacts:
    when: always
    paths:
      - mirror.md

# To mirror a merge request, run a pipeline for the default branch with the full ID of its commit in the variable COMMIT.
mirror-publish:
  extends: .tofumirror
  # Allow one run at a time, because concurrent runs could overwrite each other's tags.
  resource_group: mirror
  rules:
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
  script:
    - |
      export TOFUMIRROR_SUMMARY="$PWD/mirror.md"
      if [ -n "${COMMIT:-}" ]; then
        # The image's user does not own the checkout.
        git config --global --add safe.directory "$PWD"
        git fetch origin "$COMMIT"
        git worktree add --force --detach .proposed FETCH_HEAD
        # The commit must not choose the policy or the destination.
        export TOFUMIRROR_SETTINGS="$PWD/tofumirror.hcl"
        cd .proposed
      fi
      tofumirror publish
      tofumirror verify --upstream
      # To act on one of these, run `tofumirror upgrade NAME` and open a merge request.
      tofumirror outdated

mirror-check:
  extends: .tofumirror
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  script:
    - |
      export TOFUMIRROR_SUMMARY="$PWD/mirror.md"
      tofumirror check
      # Nothing is written, so the hashes that the mirror states will do, and no provider is downloaded.
      tofumirror lock --check --trust-mirror
