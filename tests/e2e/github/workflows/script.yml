on:
  workflow_call:
    inputs:
      title: {type: string}
jobs:
  script:
    name: ${{ inputs.title }}
    runs-on: windows-2025
    steps:
      - run: ./test.sh
