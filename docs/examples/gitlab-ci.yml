# Mirrors the providers listed in mirror/ to this project's container registry.
# Add a pipeline schedule, and set MIRROR_IMAGE to an image built from tofumirror's Containerfile.
mirror:
  image:
    name: $MIRROR_IMAGE
    entrypoint: [""]
  # Allow one run at a time, because concurrent runs could overwrite each other's tags.
  resource_group: provider-mirror
  rules:
    - if: $CI_PIPELINE_SOURCE == "schedule"
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
      changes:
        - mirror/**/*
  variables:
    TOFUMIRROR_USERNAME: gitlab-ci-token
    TOFUMIRROR_PASSWORD: $CI_JOB_TOKEN
    # Do not add a prefix: GitLab allows two path segments below a project, and the namespace and type use both.
    TOFUMIRROR_TO: $CI_REGISTRY_IMAGE
  script:
    - tofumirror publish mirror/ --summary mirror.md
    - tofumirror verify mirror/ --from "$TOFUMIRROR_TO" --upstream --summary mirror.md
  artifacts:
    when: always
    paths:
      - mirror.md
