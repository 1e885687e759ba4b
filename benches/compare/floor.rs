//! The floor: pgwarden's own server and body reader, answering a constant.

#[path = "../../src/webhook/body.rs"]
#[allow(dead_code, reason = "only the reader is used")]
mod body;
#[path = "../../src/webhook/server.rs"]
mod server;

use std::sync::Arc;

use axum::extract::{Request, State};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_util::sync::CancellationToken;

use crate::support::RUNTIME;

async fn answer(State(room): State<Arc<body::Room>>, request: Request) -> &'static str {
    assert!(
        room.read(request.into_body(), body::ADMISSION_LIMIT)
            .await
            .is_ok()
    );
    concat!(
        r#"{"apiVersion":"admission.k8s.io/v1","kind":"AdmissionReview","#,
        r#""response":{"uid":"u","allowed":true}}"#
    )
}

/// With the certificate in the folder `certs`.
pub fn serve(port: u16) {
    let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    let builder = rustls::ServerConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth();
    let config = builder.with_single_cert(
        vec![CertificateDer::from_pem_file("certs/tls.crt").unwrap()],
        PrivateKeyDer::from_pem_file("certs/tls.key").unwrap(),
    );
    let server = server::Server {
        router: axum::Router::new()
            .route("/validate", axum::routing::post(answer))
            .with_state(Arc::default()),
        tls: Some(Arc::new(config.unwrap()).into()),
        leaving: CancellationToken::new(),
        stopping: CancellationToken::new(),
    };
    RUNTIME.block_on(async {
        server
            .run(
                tokio::net::TcpListener::bind(("127.0.0.1", port))
                    .await
                    .unwrap(),
            )
            .await
    });
}
