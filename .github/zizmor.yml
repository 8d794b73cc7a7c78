rules:
  # It asks for `uses: $/...`, which neither actionlint 1.7 nor act can read.
  self-repository:
    disable: true
