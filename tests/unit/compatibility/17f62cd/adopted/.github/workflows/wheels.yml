name: Wheels
on:
  pull_request:
  push:
    branches: ["main", "release/**"]
    tags: ["v*"]
permissions: {}
jobs:
  wheels:
    uses: example/wheelkiln/.github/workflows/matrix.yml@17f62cd781dd4b6ad4664c7b981f9b8f6fbf1eec
    permissions: { actions: read, contents: read }
  publish:
    needs: wheels
    if: github.ref_type == 'tag'
    uses: example/wheelkiln/.github/workflows/publish.yml@17f62cd781dd4b6ad4664c7b981f9b8f6fbf1eec
    permissions: { contents: write }
    with:
      wheelhouse: ${{ needs.wheels.outputs.wheelhouse }}
