name: CI

on:
  push:
    branches: [main]
    tags: ['v*']
  pull_request:
  schedule:
    - cron: '17 3 * * *'

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    container:
      image: debian:12
      options: --privileged # some tests make namespaces
    timeout-minutes: 90
    steps:
      - name: Install what the actions need
        run: apt-get update && apt-get install -y --no-install-recommends git ca-certificates curl bzip2 python3
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
          micromamba-binary-path: /usr/local/bin/micromamba
      - name: Lint and test
        run: |
          git config --global --add safe.directory "$GITHUB_WORKSPACE"
          .ci/run
      - name: Run the long tests, and make the packages
        id: nightly
        if: github.event_name == 'schedule' || startsWith(github.ref, 'refs/tags/v')
        run: scripts/nightly
      - uses: actions/upload-artifact@v4
        if: steps.nightly.outcome == 'success'
        with:
          name: packages
          if-no-files-found: error
          path: |
            build/llama-bracket_*.deb
            build/llama-bracket-*.tar.gz
            build/llama-bracket-static
            build/SHA256SUMS

  publish:
    if: startsWith(github.ref, 'refs/tags/v')
    needs: test
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: packages
      - name: Publish the packages that were tested
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          # The tag must be the version that the binary gives.
          test -f llama-bracket-"${GITHUB_REF_NAME#v}"-linux-x86_64.tar.gz
          sha256sum --check SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --verify-tag --generate-notes ./*
