FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo build --release --locked && strip target/release/pgwarden

FROM gcr.io/distroless/cc-debian12:nonroot
COPY --from=build /source/target/release/pgwarden /usr/local/bin/pgwarden
USER 65532:65532
ENTRYPOINT ["/usr/local/bin/pgwarden"]
CMD ["serve"]
