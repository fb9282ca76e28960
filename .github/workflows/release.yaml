# Publishes a tag. CONTRIBUTING.md lists the variable and the secrets that it needs.
name: release

on:
  push:
    tags: ["v*"]

permissions:
  contents: write

jobs:
  release:
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    env:
      REGISTRY: ${{ vars.REGISTRY }}
      VERSION: ${{ github.ref_name }}
    steps:
      - name: Log in to the registry
        env:
          REGISTRY_USERNAME: ${{ secrets.REGISTRY_USERNAME }}
          REGISTRY_PASSWORD: ${{ secrets.REGISTRY_PASSWORD }}
        run: |
          : "${REGISTRY:?set this repository variable to where the image and the chart go, such as registry.example.com/team}"
          : "${REGISTRY_USERNAME:?set this repository secret to an account that may push to REGISTRY}"
          : "${REGISTRY_PASSWORD:?set this repository secret to the password or token of that account}"
          docker login "${REGISTRY%%/*}" --username "$REGISTRY_USERNAME" --password-stdin <<<"$REGISTRY_PASSWORD"

      - uses: actions/checkout@v5
        with:
          # make verify reads the last release's commit.
          fetch-depth: 0
          persist-credentials: false

      # The chart and the kustomize bases in the tagged tree name their image by appVersion.
      - name: Check that the tag is the chart's version
        run: |
          if ! grep -qxF "appVersion: ${VERSION%%-*}" artifacts/chart/Chart.yaml; then
            echo "::error::the tag is $VERSION, so artifacts/chart/Chart.yaml must have appVersion: ${VERSION%%-*}"
            exit 1
          fi

      - uses: actions/setup-go@v6
        with:
          go-version: "1.26"
          check-latest: true
          cache: false

      - run: make verify

      - run: make release
        env:
          PLUGIN_PLATFORMS: linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64
          DOWNLOAD_URL: ${{ github.server_url }}/${{ github.repository }}/releases/download/${{ github.ref_name }}

      - name: Publish the files
        env:
          GH_TOKEN: ${{ github.token }}
          PRERELEASE: ${{ contains(github.ref_name, '-') }}
        run: |
          gh release create "$VERSION" dist/* --verify-tag --prerelease="$PRERELEASE" --title "$VERSION" \
            --notes "The image is $REGISTRY/scalebridge:$VERSION, and the chart oci://$REGISTRY/charts/scalebridge. CHANGELOG.md has the upgrade steps."
