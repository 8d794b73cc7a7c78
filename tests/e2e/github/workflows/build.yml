on:
  workflow_call:
    inputs:
      cells: {type: string}
      minutes: {type: number, default: 60}
jobs:
  compile:
    name: build-${{ matrix.cell }}
    strategy:
      matrix: ${{ fromJSON(inputs.cells) }}
    runs-on: windows-2025
    timeout-minutes: ${{ inputs.minutes }}
    steps:
      - run: ./build.sh
  upload:
    needs: compile
    if: always()
    uses: ./.github/workflows/upload.yml
    with:
      cells: ${{ inputs.cells }}
