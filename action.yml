name: pgwarden
description: Checks PostgreSQL manifests, and says in a pull request what they will do to the running clusters.
branding: {icon: database, color: blue}
inputs:
  paths:
    description: Files and folders to check, one on each line.
    default: .
  exclude:
    description: Globs to leave out, one on each line.
    default: ""
  with:
    description: Files and folders with the objects around the manifests, one on each line.
    default: ""
  config:
    description: pgwarden's config file.
    default: ""
  strict:
    description: Whether the warnings that a pull request brings fail the step too.
    default: "false"
  render:
    description: Whether kustomizations and local charts are rendered, by the kustomize and helm on PATH.
    default: "true"
  fail-on:
    description: Fail if an effect is at least this disruptive, such as roll or delete.
    default: ""
  comment:
    description: Whether to post the plan in the pull request. That needs the permission pull-requests write.
    default: "true"
  token:
    description: The token with which the plan is posted.
    default: ${{ github.token }}
runs:
  using: composite
  steps:
    - name: Build pgwarden, unless it is on PATH
      shell: bash
      run: command -v pgwarden || cargo install --locked --path "$GITHUB_ACTION_PATH"
    - name: Check and plan
      shell: bash
      env:
        INPUT_PATHS: ${{ inputs.paths }}
        INPUT_EXCLUDE: ${{ inputs.exclude }}
        INPUT_WITH: ${{ inputs.with }}
        INPUT_CONFIG: ${{ inputs.config }}
        INPUT_STRICT: ${{ inputs.strict }}
        INPUT_RENDER: ${{ inputs.render }}
        INPUT_FAIL_ON: ${{ inputs.fail-on }}
        INPUT_COMMENT: ${{ inputs.comment }}
        GH_TOKEN: ${{ inputs.token }}
        BASE_COMMIT: ${{ github.event.pull_request.base.sha }}
        PULL_REQUEST: ${{ github.event.pull_request.number }}
      run: '"$GITHUB_ACTION_PATH/scripts/github-action"'
