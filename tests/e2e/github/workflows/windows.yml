# The shape of a project that builds through Nova: a caller whose whole name is a matrix value.
name: Build Windows Wheels
on: [pull_request, push]
jobs:
  generate-matrix:
    uses: shared/infra/.github/workflows/plan.yml@main
  wheels:
    name: ${{ matrix.project }}
    needs: generate-matrix
    strategy:
      matrix:
        include: [{project: pytorch/vision}]
    uses: shared/infra/.github/workflows/build.yml@main
    with:
      cells: ${{ needs.generate-matrix.outputs.cells }}
