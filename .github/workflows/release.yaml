name: release
on:
  push:
    tags: ["v*"]
permissions:
  contents: read
env:
  RUSTUP_TOOLCHAIN: "1.95"
jobs:
  test:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
        # The tests build the previous release.
        with: {fetch-depth: 0}
      - run: grep -qx "version = \"${GITHUB_REF_NAME#v}\"" Cargo.toml
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --component clippy,rustfmt
      # The node tier needs root.
      - run: sudo --preserve-env env "PATH=$PATH" "HOME=$HOME" .ci/run

  # The archive that is tested here is the one that is published.
  image:
    strategy:
      matrix:
        include:
          - {architecture: amd64, runner: ubuntu-24.04}
          - {architecture: arm64, runner: ubuntu-24.04-arm}
    runs-on: ${{ matrix.runner }}
    env:
      PGWARDEN_TEST_IMAGE: image-${{ matrix.architecture }}.tar
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN"
      - name: Build the image
        run: |
          image=ghcr.io/${GITHUB_REPOSITORY,,}:${GITHUB_REF_NAME#v}
          # The binary holds these manifests, for pgwarden install.
          sed -i "s|image: \"pgwarden:.*|image: \"$image\"|" manifests/pgwarden.yaml manifests/reference/validate-only.yaml
          scripts/image "$PGWARDEN_TEST_IMAGE"
      - name: Check that it is under 30 MB
        run: test "$(stat --format %s "$PGWARDEN_TEST_IMAGE")" -lt 30000000
      - name: Run it in Docker
        run: |
          docker load --input "$PGWARDEN_TEST_IMAGE"
          image=localhost/pgwarden:${GITHUB_REF_NAME#v}
          docker run --interactive "$image" check - <manifests/examples/good/cluster.yaml
          docker run --detach --publish 127.0.0.1:8080:8080 --tmpfs /certs:mode=1777 "$image" serve --cert-dir /certs
          curl --fail --retry 10 --retry-all-errors http://127.0.0.1:8080/readyz
      # conda-forge does not have all of the tests' tools for arm64.
      - if: matrix.architecture == 'amd64'
        run: sudo --preserve-env env "PATH=$PATH" "HOME=$HOME" scripts/test --test node
      - uses: actions/upload-artifact@v4
        with:
          name: image-${{ matrix.architecture }}
          path: ${{ env.PGWARDEN_TEST_IMAGE }}

  publish:
    needs: [test, image]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
      packages: write
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
      - name: Publish the image, the binaries and the chart
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          version=${GITHUB_REF_NAME#v}
          image=ghcr.io/${GITHUB_REPOSITORY,,}:$version
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          for architecture in amd64 arm64; do
            archive=image-$architecture.tar
            skopeo copy "docker-archive:$archive" "docker://$image-$architecture"
            layer=$(tar -xOf "$archive" manifest.json | jq -r '.[0].Layers[0]')
            tar -xOf "$archive" "$layer" | tar -xO usr/local/bin/pgwarden >"pgwarden-linux-$architecture"
          done
          docker buildx imagetools create --tag "$image" "$image-amd64" "$image-arm64"
          sed -i "s|^image: .*|image: $image|" manifests/chart/values.yaml
          "$(scripts/install-tools helm)/helm" package manifests/chart --version "$version" --app-version "$version"
          sha256sum pgwarden-* >SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --generate-notes pgwarden-* SHA256SUMS
