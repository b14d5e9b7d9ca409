# Untested: it has never been built. docs/operations.md says how to run it.
FROM golang:1.26 AS build
WORKDIR /src
COPY . .
ARG VERSION=devel
RUN CGO_ENABLED=0 go build -trimpath -ldflags "-s -w -X switchboard/internal/app.Version=$VERSION" -o /switchboard ./cmd/switchboard \
 && mkdir /data

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /switchboard /switchboard
COPY --from=build --chown=65532:65532 /data /data
USER 65532:65532
ENV SWITCHBOARD_DATA_DIR=/data SWITCHBOARD_LISTEN=0.0.0.0:8080
VOLUME /data
EXPOSE 8080
ENTRYPOINT ["/switchboard"]
CMD ["serve"]
