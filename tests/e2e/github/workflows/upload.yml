on:
  workflow_call:
    inputs:
      cells: {type: string}
jobs:
  send:
    name: upload-${{ matrix.cell }}
    strategy:
      matrix: ${{ fromJSON(inputs.cells) }}
    runs-on: ubuntu-24.04
    steps:
      - run: ./upload.sh
