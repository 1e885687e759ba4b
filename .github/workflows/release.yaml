name: release
on:
  push:
    tags: ["v*"]
permissions:
  contents: write
  packages: write
jobs:
  release:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - name: Test
        run: |
          rustup toolchain install 1.95 --component clippy,rustfmt
          rustup override set 1.95
          grep -qx "version = \"${GITHUB_REF_NAME#v}\"" Cargo.toml
          .ci/run
      - name: Publish the image, the binary and the chart
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          version=${GITHUB_REF_NAME#v}
          image=ghcr.io/${GITHUB_REPOSITORY,,}:$version
          # The binary holds these manifests, for pgwarden install.
          sed -i "s|image: \"pgwarden:.*|image: \"$image\"|" manifests/pgwarden.yaml manifests/reference/validate-only.yaml
          docker build --tag "$image" .
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          docker push "$image"
          docker cp "$(docker create "$image")":/usr/local/bin/pgwarden pgwarden-linux-amd64
          sed -i "s|^image: .*|image: $image|" manifests/chart/values.yaml
          "$(scripts/install-tools helm)/helm" package manifests/chart --version "$version" --app-version "$version"
          sha256sum pgwarden-* >SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --generate-notes pgwarden-* SHA256SUMS
