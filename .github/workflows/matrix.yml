# Plans, builds, proves and judges a project's wheels. docs/how-to/releasing.md shows how to call it.
name: wheelkiln matrix

on:
  workflow_call:
    inputs:
      project:
        description: The project's folder in the repository.
        type: string
        default: "."
      profile:
        description: The config's profile for pull requests and branches.
        type: string
        default: pr
      release-profile:
        description: The config's profile for tags.
        type: string
        default: release
      skip-published:
        description: The address of an index. A tag then leaves out the builds that it has at this version.
        type: string
        default: ""
    outputs:
      wheelhouse:
        description: The name of the artifact with the wheels that passed, their record and its logs.
        value: ${{ jobs.gate.outputs.wheelhouse }}

permissions: {}

env:
  PROJECT: ${{ inputs.project }}
  PROFILE: ${{ github.ref_type == 'tag' && inputs.release-profile || inputs.profile }}
  PUBLISHED: ${{ github.ref_type == 'tag' && inputs.skip-published || '' }}
  # A pull request's own head, not GITHUB_SHA: that merge holds trunk's later commits, which the merge base lacks.
  COMMIT: ${{ github.event.pull_request.head.sha || github.sha }}

defaults:
  run:
    shell: bash
    working-directory: project

jobs:
  plan:
    name: Plan
    runs-on: ubuntu-latest
    timeout-minutes: 15
    permissions:
      contents: read
    outputs:
      build: ${{ steps.plan.outputs.build }}
      gpu: ${{ steps.plan.outputs.gpu }}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          ref: ${{ env.COMMIT }}
          path: project
          fetch-depth: 0 # the merge base shows whether a pull request is older than the config
          persist-credentials: false
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          repository: ${{ job.workflow_repository }}
          ref: ${{ job.workflow_sha }}
          path: wheelkiln
          persist-credentials: false
      - uses: ./wheelkiln/ci
      - name: Plan
        id: plan
        run: |
          matrix=$(wheelkiln plan --project "$PROJECT" --profile "$PROFILE" --format github \
            ${PUBLISHED:+--skip-published "$PUBLISHED"})
          build=$(jq --compact-output . <<< "$matrix")
          gpu=$(jq --compact-output '.include |= map(select(.gpu_runner != []))' <<< "$matrix")
          printf 'build=%s\ngpu=%s\n' "$build" "$gpu" >> "$GITHUB_OUTPUT"
      - name: Check that the tag can be published
        if: github.ref_type == 'tag'
        env:
          GITHUB_TOKEN: ${{ github.token }}
          TAG: ${{ github.ref_name }}
        run: |
          wheelkiln publish --check --tag="$TAG" --project "$PROJECT" --profile "$PROFILE" \
            ${PUBLISHED:+--skip-published "$PUBLISHED"}

  build:
    name: Build ${{ matrix.id }}
    needs: plan
    if: needs.plan.outputs.build != '{"include":[]}' # GitHub refuses an empty matrix
    strategy:
      fail-fast: false
      matrix: ${{ fromJSON(needs.plan.outputs.build) }}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: ${{ matrix.minutes }}
    permissions:
      contents: read
    steps:
      # wheelkiln stops in time for the upload. GitHub ends a job on its own runners after six hours, whatever it asks.
      - name: Set the deadline
        id: clock
        working-directory: .
        env:
          MINUTES: ${{ matrix.minutes }}
        run: |
          if [ "${RUNNER_ENVIRONMENT:-}" != self-hosted ]; then MINUTES=360; fi
          echo "deadline=$(($(date +%s) + (MINUTES - 15) * 60))" >> "$GITHUB_OUTPUT"
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          ref: ${{ env.COMMIT }}
          path: project
          fetch-depth: 0 # a version may come from git's tags
          submodules: recursive
          persist-credentials: false
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          repository: ${{ job.workflow_repository }}
          ref: ${{ job.workflow_sha }}
          path: wheelkiln
          persist-credentials: false
      - uses: ./wheelkiln/ci
        with:
          make-room: true
          wine: ${{ matrix.wine }}
      # Without torch: one environment would fill most of a repository's cache. A release trusts no cache.
      # Without Intel's compiler and runtime: their licence forbids sharing them.
      - name: Restore the toolchain
        id: toolchain
        if: github.ref_type != 'tag' && runner.environment != 'self-hosted'
        uses: actions/cache/restore@55cc8345863c7cc4c66a329aec7e433d2d1c52a9 # v6.1.0
        with:
          key: wheelkiln-${{ matrix.toolchain }}-${{ runner.arch }}-${{ hashFiles('wheelkiln/src/wheelkiln/toolchain/*.py') }}
          path: |
            ${{ env.WHEELKILN_CACHE }}/tools/*
            !${{ env.WHEELKILN_CACHE }}/tools/*torch*
            !${{ env.WHEELKILN_CACHE }}/tools/wine-*
            !${{ env.WHEELKILN_CACHE }}/tools/intel-*
      # Any branch can write to GitHub's cache and to a self-hosted runner's, so a tag starts with an empty folder.
      - name: Set the tag's objects apart
        if: github.ref_type == 'tag'
        run: |
          mkdir "$RUNNER_TEMP/objects"
          echo "WHEELKILN_OBJECTS=$RUNNER_TEMP/objects" >> "$GITHUB_ENV"
      # PROJECT/TORCH-BACKEND-OS/JOB/RUN: the same job's newest entry is taken, else that of another Python.
      - name: Name the objects
        id: names
        if: github.ref_type != 'tag' && runner.environment != 'self-hosted' && matrix.engine == 'local'
        env:
          JOB: ${{ matrix.id }}
        run: |
          project=$(sha256sum <<< "$PROJECT") build=${JOB%-and-*-more}
          echo "siblings=wheelkiln-objects/${project:0:12}/${build#*-}/" >> "$GITHUB_OUTPUT"
      - name: Restore the objects
        id: objects
        if: steps.names.outcome == 'success'
        uses: actions/cache/restore@55cc8345863c7cc4c66a329aec7e433d2d1c52a9 # v6.1.0
        with:
          key: ${{ steps.names.outputs.siblings }}${{ matrix.id }}/${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: |
            ${{ steps.names.outputs.siblings }}${{ matrix.id }}/
            ${{ steps.names.outputs.siblings }}
          path: ${{ runner.temp }}/carried/cache.tar
      - name: Download the earlier attempts' objects
        if: github.run_attempt != '1' && matrix.engine == 'local'
        uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          pattern: wheelkiln-objects-${{ matrix.id }}-attempt-*
          merge-multiple: true
          path: ${{ runner.temp }}/carried
      - name: Unpack the objects
        id: unpack
        if: matrix.engine == 'local'
        run: ../wheelkiln/ci/objects.sh "$RUNNER_TEMP/carried" unpack
      - name: Build
        id: build
        env:
          JOB: ${{ matrix.id }}
          SELECT: ${{ matrix.select }}
          WHEELKILN_DEADLINE: ${{ steps.clock.outputs.deadline }}
        run: |
          read -ra select <<< "$SELECT"
          wheelkiln build --project "$PROJECT" --profile "$PROFILE" "${select[@]}" --no-base \
            --out "$RUNNER_TEMP/results/build/$JOB/$GITHUB_RUN_ATTEMPT"
      - name: Upload the wheel, the record and the logs
        if: always()
        uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        with:
          name: wheelkiln-job-${{ matrix.id }}-build-${{ github.run_attempt }}
          path: ${{ runner.temp }}/results
      # After any failure on a tag, which has no other objects to fall back on.
      - name: Pack the objects for the next attempt
        id: resume
        if: ${{ !cancelled() && steps.build.outcome == 'failure' && steps.unpack.outcome == 'success' }}
        env:
          DEADLINE: ${{ steps.clock.outputs.deadline }}
        run: |
          if [ "$GITHUB_REF_TYPE" = tag ] || (($(date +%s) >= DEADLINE)); then
            ../wheelkiln/ci/objects.sh "$RUNNER_TEMP/carried" for-attempt "$GITHUB_RUN_ATTEMPT"
            echo packed=true >> "$GITHUB_OUTPUT"
          fi
      - name: Upload the objects
        if: ${{ !cancelled() && steps.resume.outputs.packed == 'true' }}
        uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        with:
          name: wheelkiln-objects-${{ matrix.id }}-attempt-${{ github.run_attempt }}
          path: ${{ runner.temp }}/carried/attempt-${{ github.run_attempt }}.tar
          compression-level: 1
          retention-days: 7
      # Pull requests read their target branch's entries, so they need none of their own.
      - name: Pack the objects for later runs
        id: later
        if: ${{ !cancelled() && github.event_name == 'push' && steps.objects.outcome == 'success' }}
        continue-on-error: true # a full disk does not undo what was proven
        env:
          JOB: ${{ matrix.id }}
          OUTCOME: ${{ steps.build.outcome }}
        run: | # By the record, which leaves out CMake's probes: those are new in every run.
          if jq --exit-status 'any(.jobs[].timing.objects; .files_compiled + .stages_compiled > 0)' \
            "$RUNNER_TEMP/results/build/$JOB/$GITHUB_RUN_ATTEMPT/run.json"; then
            ../wheelkiln/ci/objects.sh "$RUNNER_TEMP/carried" for-cache "$OUTCOME"
            echo packed=true >> "$GITHUB_OUTPUT"
          fi
      - name: Save the objects
        if: ${{ !cancelled() && steps.later.outputs.packed == 'true' }}
        uses: actions/cache/save@55cc8345863c7cc4c66a329aec7e433d2d1c52a9 # v6.1.0
        with:
          key: ${{ steps.objects.outputs.cache-primary-key }}
          path: ${{ runner.temp }}/carried/cache.tar
      - name: Save the toolchain
        if: >-
          github.event_name == 'push' && steps.toolchain.outcome == 'success'
          && steps.toolchain.outputs.cache-hit != 'true'
        uses: actions/cache/save@55cc8345863c7cc4c66a329aec7e433d2d1c52a9 # v6.1.0
        with:
          key: ${{ steps.toolchain.outputs.cache-primary-key }}
          path: |
            ${{ env.WHEELKILN_CACHE }}/tools/*
            !${{ env.WHEELKILN_CACHE }}/tools/*torch*
            !${{ env.WHEELKILN_CACHE }}/tools/wine-*
            !${{ env.WHEELKILN_CACHE }}/tools/intel-*

  gpu:
    name: GPU ${{ matrix.id }}
    needs: [plan, build]
    if: ${{ !cancelled() && needs.plan.result == 'success' && needs.plan.outputs.gpu != '{"include":[]}' }}
    strategy:
      fail-fast: false
      matrix: ${{ fromJSON(needs.plan.outputs.gpu) }}
    runs-on: ${{ matrix.gpu_runner }}
    timeout-minutes: ${{ matrix.minutes }}
    permissions:
      contents: read
    steps:
      - name: Set the deadline
        id: clock
        working-directory: .
        env:
          MINUTES: ${{ matrix.minutes }}
        run: |
          if [ "${RUNNER_ENVIRONMENT:-}" != self-hosted ]; then MINUTES=360; fi
          echo "deadline=$(($(date +%s) + (MINUTES - 15) * 60))" >> "$GITHUB_OUTPUT"
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          ref: ${{ env.COMMIT }}
          path: project
          persist-credentials: false
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          repository: ${{ job.workflow_repository }}
          ref: ${{ job.workflow_sha }}
          path: wheelkiln
          persist-credentials: false
      - uses: ./wheelkiln/ci
        with:
          make-room: true
          wine: ${{ matrix.wine }}
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          pattern: wheelkiln-job-${{ matrix.id }}-build-*
          merge-multiple: true
          path: ${{ runner.temp }}/built
      - name: Prove the wheel on the device
        env:
          JOB: ${{ matrix.id }}
          SELECT: ${{ matrix.select }}
          WHEELKILN_DEADLINE: ${{ steps.clock.outputs.deadline }}
        run: |
          read -ra select <<< "$SELECT"
          ../wheelkiln/ci/prove-on-gpu.sh "$RUNNER_TEMP/built/build/$JOB" \
            "$RUNNER_TEMP/results/gpu/$JOB/$GITHUB_RUN_ATTEMPT" --project "$PROJECT" --profile "$PROFILE" "${select[@]}"
      - name: Upload the record and the logs
        if: always()
        uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        with:
          name: wheelkiln-job-${{ matrix.id }}-gpu-${{ github.run_attempt }}
          path: ${{ runner.temp }}/results

  gate:
    name: Gate
    needs: [plan, build, gpu]
    if: always() # GitHub counts a required check that was skipped as passed
    runs-on: ubuntu-latest
    timeout-minutes: 60
    permissions:
      actions: read # the records of trunk's runs
      contents: read
    outputs:
      wheelhouse: wheelkiln-wheelhouse-${{ github.run_attempt }}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          ref: ${{ env.COMMIT }}
          path: project
          fetch-depth: 0 # the merge base's rules judge a change
          persist-credentials: false
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          repository: ${{ job.workflow_repository }}
          ref: ${{ job.workflow_sha }}
          path: wheelkiln
          persist-credentials: false
      - uses: ./wheelkiln/ci
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          pattern: wheelkiln-job-*
          merge-multiple: true
          path: ${{ runner.temp }}/results
      - name: Merge and judge
        env:
          GITHUB_TOKEN: ${{ github.token }}
        run: |
          mkdir -p "$RUNNER_TEMP/results" # absent if no job left a record
          wheelkiln collect "$RUNNER_TEMP/results" --project "$PROJECT" --profile "$PROFILE" \
            --out "$RUNNER_TEMP/wheelhouse" ${PUBLISHED:+--skip-published "$PUBLISHED"}
      - name: Upload the record
        if: always()
        uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        with:
          name: wheelkiln-run-${{ github.run_attempt }}
          path: |
            ${{ runner.temp }}/wheelhouse
            !${{ runner.temp }}/wheelhouse/*.whl
            !${{ runner.temp }}/wheelhouse/*.tar.gz
      - name: Upload the wheels
        if: always()
        uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        with:
          name: wheelkiln-wheelhouse-${{ github.run_attempt }}
          path: ${{ runner.temp }}/wheelhouse
          compression-level: 0
