# For Docker or buildah, after `make dist`; `make image` needs neither.
# The server is one static binary that holds the public CA roots, so the image needs no base.
FROM scratch
ARG TARGETARCH
COPY dist/scalebridge-apiserver_linux_${TARGETARCH} /scalebridge-apiserver
USER 65532:65532
EXPOSE 10250
ENTRYPOINT ["/scalebridge-apiserver"]
