# Mirrors what this project's root modules need to its container registry, checks merge requests, and proposes upgrades.
# Add a pipeline schedule. Set MIRROR_IMAGE to an image built from tofumirror's Containerfile, and TOFU_IMAGE to one that
# also has OpenTofu.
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
      tofumirror outdated

mirror-check:
  extends: .tofumirror
  image:
    name: $TOFU_IMAGE
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  variables:
    # GitLab caches only paths in the checkout.
    XDG_CACHE_HOME: $CI_PROJECT_DIR/.cache
    ROOT_MODULES: stacks/app stacks/network
  cache:
    key: tofumirror
    paths:
      - .cache/tofumirror
  script:
    - |
      tofumirror check --summary mirror.md
      # Nothing is written, so the hashes that the mirror states will do, and no provider is downloaded.
      tofumirror lock --check --trust-mirror --summary mirror.md
      tofumirror shim install "$HOME/shims"
      export PATH="$HOME/shims:$PATH"
    - |
      for root in $ROOT_MODULES; do
        tofu -chdir="$root" init -backend=false -lockfile=readonly
      done

# Set the protected variable TOFUMIRROR_UPGRADE_TOKEN to a project access token with the scope write_repository.
# The other jobs get it too, and its prefix hides it from the `get_env` calls in a merge request that they read.
mirror-upgrade:
  extends: .tofumirror
  rules:
    - if: $CI_PIPELINE_SOURCE == "schedule" && $TOFUMIRROR_UPGRADE_TOKEN
  script:
    - |
      tofumirror upgrade --summary mirror.md
      git config --global --add safe.directory "$PWD"
      git add -- '*.terraform.lock.hcl' tofumirror.lock
      if ! git diff --cached --quiet; then
        git -c user.name="$GITLAB_USER_NAME" -c user.email="$GITLAB_USER_EMAIL" commit --message "Upgrade providers and modules"
        # A credential helper keeps the token out of the command line.
        git -c credential.helper= -c credential.helper='!echo username=upgrade; echo "password=$TOFUMIRROR_UPGRADE_TOKEN" #' \
          push --force --push-option merge_request.create "$CI_PROJECT_URL.git" HEAD:refs/heads/tofumirror/upgrade
      fi
