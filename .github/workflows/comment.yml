# Keeps one comment on each pull request. It has a token that can write, so it runs the default branch's code alone.
name: Comment

on: # zizmor: ignore[dangerous-triggers] nothing of the pull request is checked out or run
  workflow_run:
    workflows: [Wheels, Tests]
    types: [completed]
  schedule:
    - cron: "*/15 * * * *"

permissions: {}

concurrency:
  group: comment-${{ github.event.workflow_run.head_repository.id }}-${{ github.event.workflow_run.head_branch }}

jobs:
  comment:
    name: Comment
    runs-on: ubuntu-latest
    timeout-minutes: 14
    permissions:
      actions: read # runs, logs and artifacts
      checks: read # whether a cancelled job ran out of time
      contents: read
      pull-requests: write # the comment
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: ./ci
      - name: Restore the logs that were already downloaded
        uses: actions/cache@55cc8345863c7cc4c66a329aec7e433d2d1c52a9 # v6.1.0
        with:
          path: ${{ env.WHEELKILN_CACHE }}/github
          key: wheelkiln-comment-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: wheelkiln-comment-
      - run: wheelkiln github
        env:
          GITHUB_TOKEN: ${{ github.token }}
