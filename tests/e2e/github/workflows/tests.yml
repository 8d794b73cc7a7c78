name: Tests
on: [pull_request, push]
jobs:
  unittests-linux:
    strategy:
      matrix: {python: ["3.10", "3.14"], runner: [linux.12xlarge], device: [cpu]}
    uses: shared/infra/.github/workflows/script.yml@main
  unittests-windows:
    strategy:
      matrix: {python: ["3.10", "3.14"], runner: [windows.4xlarge], device: [cpu]}
    uses: shared/infra/.github/workflows/script.yml@main
