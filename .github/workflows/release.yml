# Builds the packages for Linux and macOS, tries them, and attaches them to a draft release. It publishes to no registry.
name: release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  packages:
    strategy:
      fail-fast: false
      matrix:
        include:
          - {platform: linux-x64, runner: ubuntu-24.04}
          - {platform: linux-arm64, runner: ubuntu-24.04-arm}
          - {platform: darwin-arm64, runner: macos-15}
          - {platform: darwin-x64, runner: macos-15-intel}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 120
    env:
      RUSTUP_TOOLCHAIN: "1.95"
      # For the C libraries too, which would otherwise need the runner's own version.
      MACOSX_DEPLOYMENT_TARGET: "11.0"
    steps:
      - uses: actions/checkout@v5
        with: {persist-credentials: false}
      - uses: actions/setup-python@v6
        with: {python-version: "3.12"}
      - uses: actions/setup-node@v5
        with: {node-version: "22", package-manager-cache: false}
      - name: Check that the tag names this version
        if: github.ref_type == 'tag'
        run: grep -Fx "version = \"${GITHUB_REF_NAME#v}\"" Cargo.toml
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --target wasm32-wasip2
      - run: SOURCE_DATE_EPOCH=$(git log -1 --format=%ct) make packages
      - run: host/packaging/trial/run wheel dist/*.whl
      - run: host/packaging/trial/run npm dist/*.tgz
      - run: host/packaging/trial/run archive dist/*.tar.gz
      - name: Try the image, as three hosts on PostgreSQL
        if: runner.os == 'Linux'
        working-directory: examples/production
        run: |
          docker load --input ../../dist/*.oci.tar
          POSTGRES_PASSWORD=$(openssl rand -hex 24)
          WINDLASS_TOKEN=$(openssl rand -hex 24)
          export POSTGRES_PASSWORD WINDLASS_TOKEN
          docker compose up --wait
          docker compose exec -T host-1 \
            windlass start greet --input '{"name": "Ada"}' --wait --server http://127.0.0.1:7878 | grep -F 'Hello, Ada!'
          docker compose down --volumes
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.platform }}
          path: dist/windlass*
          if-no-files-found: error

  draft:
    if: github.ref_type == 'tag'
    needs: packages
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v5
        with: {path: built}
      - name: Gather them
        # Each platform has made the npm library, so one copy replaces another.
        run: |
          mkdir dist
          for platform in built/*; do cp "$platform"/* dist; done
          cd dist
          sha256sum windlass* >SHA256SUMS
      - run: gh release create "$GITHUB_REF_NAME" --draft --verify-tag --title "windlass ${GITHUB_REF_NAME#v}" dist/*
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
