package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/partial"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

const (
	repository = "scalebridge"

	// A host has a dot or a port. Any other first word would be taken for a user of Docker Hub.
	hostPattern = `[a-zA-Z0-9-]+(\.[a-zA-Z0-9-]+)+(:[0-9]+)?|[a-zA-Z0-9-]+:[0-9]+`
	pathPattern = `(/[a-z0-9]+(([._]|__|-+)[a-z0-9]+)*)*`

	registryRemedy = "give a host (with a dot or a port) and any lowercase path, with no scheme, tag or final slash, as in REGISTRY=registry.example.com/team"
)

var validRegistry = regexp.MustCompile(`^(` + hostPattern + `)` + pathPattern + `$`)

// destination returns REGISTRY/scalebridge:VERSION.
func destination(registry, version string) (name.Tag, error) {
	if registry == "" {
		return name.Tag{}, errors.New("REGISTRY is not set: " + registryRemedy)
	}
	if !validRegistry.MatchString(registry) {
		return name.Tag{}, fmt.Errorf("REGISTRY cannot be %q: %s", registry, registryRemedy)
	}
	tag, err := name.NewTag(registry+"/"+repository+":"+version, name.StrictValidation)
	if err != nil {
		return name.Tag{}, fmt.Errorf("REGISTRY and VERSION make no image's name: %w", err)
	}
	return tag, nil
}

func checkAccess(tag name.Tag) error {
	if err := remote.CheckPushPermission(tag, authn.DefaultKeychain, remote.DefaultTransport); err != nil {
		return fmt.Errorf("cannot push to %s: check REGISTRY, and log in to %s with docker, podman or crane: %w", tag.Context(), tag.RegistryStr(), err)
	}
	return nil
}

// push writes the tag last, so that it never names an image that lacks a platform or an SBOM.
func push(ctx context.Context, tag name.Tag, servers []server) (v1.Hash, error) {
	pusher, err := remote.NewPusher(remote.WithAuthFromKeychain(authn.DefaultKeychain))
	if err != nil {
		return v1.Hash{}, err
	}
	index := mutate.IndexMediaType(empty.Index, types.OCIImageIndex)
	for _, s := range servers {
		image, err := pushPlatform(ctx, pusher, tag, s)
		if err != nil {
			return v1.Hash{}, fmt.Errorf("%s: %w", s.platform, err)
		}
		index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: image, Descriptor: v1.Descriptor{Platform: &s.platform}})
	}
	if err := pusher.Push(ctx, tag, index); err != nil {
		return v1.Hash{}, err
	}
	return index.Digest()
}

func pushPlatform(ctx context.Context, pusher *remote.Pusher, tag name.Tag, s server) (v1.Image, error) {
	image, imageErr := s.image(tag.TagStr())
	sbom, sbomErr := s.sbom(tag.TagStr())
	if err := errors.Join(imageErr, sbomErr); err != nil {
		return nil, err
	}
	pushed, err := partial.Descriptor(image)
	if err != nil {
		return nil, err
	}
	if err := pusher.Push(ctx, tag.Context().Digest(pushed.Digest.String()), image); err != nil {
		return nil, err
	}
	subject := v1.Descriptor{MediaType: pushed.MediaType, Digest: pushed.Digest, Size: pushed.Size}
	return image, attach(ctx, pusher, tag.Context(), subject, sbom)
}

// attach makes an SBOM an OCI referrer of an image, and gives it the tag under which cosign looks for it.
func attach(ctx context.Context, pusher *remote.Pusher, repo name.Repository, subject v1.Descriptor, sbom []byte) error {
	var blobs []v1.Descriptor
	for _, blob := range []v1.Layer{static.NewLayer([]byte("{}"), "application/vnd.oci.empty.v1+json"), static.NewLayer(sbom, cycloneDX)} {
		descriptor, err := partial.Descriptor(blob)
		if err != nil {
			return err
		}
		if err := pusher.Upload(ctx, repo, blob); err != nil {
			return err
		}
		blobs = append(blobs, *descriptor)
	}
	// oras pull writes only a layer that has a title.
	blobs[1].Annotations = map[string]string{"org.opencontainers.image.title": "sbom.cdx.json"}
	manifest, err := json.Marshal(v1.Manifest{
		SchemaVersion: 2, MediaType: types.OCIManifestSchema1, ArtifactType: string(cycloneDX),
		Config: blobs[0], Layers: blobs[1:], Subject: &subject,
	})
	if err != nil {
		return err
	}
	return pusher.Put(ctx, repo.Tag(subject.Digest.Algorithm+"-"+subject.Digest.Hex+".sbom"), rawManifest(manifest))
}

type rawManifest []byte

func (m rawManifest) RawManifest() ([]byte, error)        { return m, nil }
func (m rawManifest) MediaType() (types.MediaType, error) { return types.OCIManifestSchema1, nil }
