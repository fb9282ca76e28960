.PHONY: image image-tools release test-image verify-image-module verify-workflows

image: image-tools ## Build the server's image, and push it with its SBOMs to REGISTRY (VERSION, SERVER_PLATFORMS)
	@hack/push-image.sh bin/image

# These are a module of their own, so that the product does not depend on a registry's client.
image-tools:
	@go -C hack/image build $(STRIP) -o ../../bin/ . ./registry

release: image ## Push the image and the chart to REGISTRY, and leave the files of a release in dist/ (as image and dist)
	@helm=$$(go run ./hack/tool helm) && RELEASED_IMAGE="$$REGISTRY/scalebridge" hack/dist.sh "$$helm" && \
		"$$helm" push dist/scalebridge-*.tgz "oci://$$REGISTRY/charts" $(HELM_PUSH_FLAGS)

test: test-image
test-image: ## Test the image's builder, with stand-ins for the server
	go -C hack/image test $(STRIP) -count=1 ./...

verify: verify-image-module verify-workflows
verify-image-module:
	go -C hack/image mod tidy -diff

verify-workflows: ## Check the release workflow with actionlint
	@"$$(go run ./hack/tool actionlint)" .github/workflows/*.yaml
