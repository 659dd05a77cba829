# Mirrors what mirror/ and stacks/ need to this project's container registry, and checks merge requests against it.
# Add a pipeline schedule, and set MIRROR_IMAGE to an image built from tofumirror's Containerfile.
# GitLab allows two path segments below a project, so write this in mirror/tofumirror.hcl, without a further prefix:
#   to         = "REGISTRY/GROUP/PROJECT"
#   modules_to = "REGISTRY/GROUP/PROJECT/module-${namespace}-${name}-${system}"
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
      export TOFUMIRROR_SETTINGS="$PWD/mirror/tofumirror.hcl" TOFUMIRROR_SUMMARY="$PWD/mirror.md"
      if [ -n "${COMMIT:-}" ]; then
        # The image's user does not own the checkout.
        git config --global --add safe.directory "$PWD"
        git fetch origin "$COMMIT"
        git worktree add --force --detach proposed FETCH_HEAD
        # The cache is trusted, so never use one that the commit brings with it.
        export TOFUMIRROR_LAYOUT="$PWD/.tofumirror"
        cd proposed
      fi
      tofumirror publish mirror/ stacks/
      tofumirror verify mirror/ stacks/ --upstream

mirror-check:
  extends: .tofumirror
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  script:
    - |
      tofumirror check stacks/ --settings mirror/tofumirror.hcl --summary mirror.md
