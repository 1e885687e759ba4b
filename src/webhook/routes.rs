//! Ties the routes to HTTP: bodies in, answers out, metrics and the log.

use std::sync::Arc;
use std::time::Instant;

use axum::Router;
use axum::body::Body;
use axum::extract::{Request, State};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodRouter, get, post};
use bytes::Bytes;
use jiff::Timestamp;
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;

use super::answer::{Answer, NotAReview};
use super::body::{ADMISSION_LIMIT, CONVERSION_LIMIT, Held, Rejection, Room, SMALL};
use super::{convert, mutate_crd, mutate_status, validate};
use crate::crd::endpoint::{
    CONVERT_PATH, CRD_PATH, CRD_WITHOUT_CONVERSION_PATH, Endpoint, STATUS_PATH, VALIDATE_PATH,
};
use crate::crd::registration::Mode;
use crate::metrics::METRICS;
use crate::pki::serving::ServingCertificate;
use crate::rules::{Policy, Severity};
use crate::text::printable;

pub struct Shared {
    policy: Arc<Policy>,
    certificate: Arc<ServingCertificate>,
    /// Cancelled at SIGTERM, some seconds before the server stops.
    leaving: CancellationToken,
    room: Room,
}

impl Shared {
    pub fn new(
        policy: Arc<Policy>,
        certificate: Arc<ServingCertificate>,
        leaving: CancellationToken,
    ) -> Arc<Self> {
        Arc::new(Self {
            policy,
            certificate,
            leaving,
            room: Room::default(),
        })
    }
}

/// Makes a route's answer from the server's settings, the host that was called and the body.
type Handler = fn(&Shared, &str, &[u8]) -> Result<Answer, NotAReview>;

pub fn router(shared: Arc<Shared>) -> Router {
    let routes: [(&str, usize, Handler); 5] = [
        (VALIDATE_PATH, ADMISSION_LIMIT, |shared, _, body| {
            validate::answer(body, &shared.policy)
        }),
        (CONVERT_PATH, CONVERSION_LIMIT, |_, _, body| {
            convert::answer(body)
        }),
        (STATUS_PATH, ADMISSION_LIMIT, |_, _, body| {
            mutate_status::answer(body, Timestamp::now())
        }),
        (CRD_PATH, ADMISSION_LIMIT, |shared, host, body| {
            mutate_crd::answer(
                body,
                Mode::Conversion,
                &Endpoint::from_host(host).trusting(shared.certificate.authority_pem().as_deref()),
            )
        }),
        (
            CRD_WITHOUT_CONVERSION_PATH,
            ADMISSION_LIMIT,
            |_, host, body| {
                mutate_crd::answer(body, Mode::NoConversion, &Endpoint::from_host(host))
            },
        ),
    ];
    let router = routes
        .into_iter()
        .fold(health_routes(), |router, (path, limit, handler)| {
            router.route(path, review_route(path, limit, handler))
        });
    router.with_state(shared)
}

pub fn health_router(shared: Arc<Shared>) -> Router {
    health_routes().with_state(shared)
}

fn health_routes() -> Router<Arc<Shared>> {
    let metrics = async || {
        (
            [(
                header::CONTENT_TYPE,
                "application/openmetrics-text; version=1.0.0; charset=utf-8",
            )],
            METRICS.render(),
        )
    };
    Router::new()
        .route("/healthz", get("ok\n"))
        .route("/readyz", get(ready))
        .route("/metrics", get(metrics))
}

async fn ready(State(shared): State<Arc<Shared>>) -> (StatusCode, &'static str) {
    if shared.leaving.is_cancelled() {
        (StatusCode::SERVICE_UNAVAILABLE, "shutting down\n")
    } else if !shared.certificate.is_valid_at(Timestamp::now()) {
        (
            StatusCode::SERVICE_UNAVAILABLE,
            "there is no valid certificate to serve\n",
        )
    } else {
        (StatusCode::OK, "ok\n")
    }
}

fn review_route(path: &'static str, limit: usize, handler: Handler) -> MethodRouter<Arc<Shared>> {
    // An object's tree takes up to fifty times its text, so a route reads one large review at a
    // time. Conversion builds no tree.
    let turns = if limit == ADMISSION_LIMIT {
        1
    } else {
        Semaphore::MAX_PERMITS
    };
    let large_turns = Arc::new(Semaphore::new(turns));
    post(
        async move |State(shared): State<Arc<Shared>>, request: Request| -> Response {
            let started = Instant::now();
            match review(shared, request, limit, handler, large_turns).await {
                Ok(Held {
                    bytes:
                        Answer {
                            body,
                            uid,
                            result,
                            findings,
                        },
                    permit,
                }) => {
                    METRICS.count_review(path, result, started.elapsed());
                    for (rule, severity) in &findings {
                        METRICS.count_finding(
                            rule,
                            if *severity == Severity::Deny {
                                "deny"
                            } else {
                                "warn"
                            },
                        );
                    }
                    if matches!(result, "refused" | "would-refuse" | "failed") {
                        let mut rules: Vec<&str> = findings.iter().map(|(rule, _)| *rule).collect();
                        rules.dedup();
                        tracing::info!(
                            route = path,
                            uid = printable(&uid, 64),
                            result,
                            rules = rules.join(","),
                            "review"
                        );
                    } else {
                        tracing::debug!(route = path, uid = printable(&uid, 64), result, "review");
                    }
                    (
                        [(
                            header::CONTENT_TYPE,
                            header::HeaderValue::from_static("application/json"),
                        )],
                        Body::from(Bytes::from_owner(Held {
                            bytes: body,
                            permit,
                        })),
                    )
                        .into_response()
                }
                Err(Rejection(code, cause)) => {
                    METRICS.count_review(path, "rejected", started.elapsed());
                    tracing::warn!(route = path, code = code.as_u16(), "a call was rejected");
                    (code, printable(&cause, 500) + "\n").into_response()
                }
            }
        },
    )
}

async fn review(
    shared: Arc<Shared>,
    request: Request,
    limit: usize,
    handler: Handler,
    large_turns: Arc<Semaphore>,
) -> Result<Held<Answer>, Rejection> {
    let (head, body) = request.into_parts();
    let body = shared.room.read(body, limit).await?;
    let is_small = body.bytes.len() <= SMALL;
    let work = move || {
        let host = head
            .uri
            .authority()
            .map(|authority| authority.as_str())
            .or_else(|| head.headers.get(header::HOST)?.to_str().ok());
        let answer = handler(&shared, host.unwrap_or("localhost"), &body.bytes)
            .map_err(|fault| Rejection(StatusCode::BAD_REQUEST, fault.to_string()))?;
        Ok(Held {
            bytes: answer,
            permit: body.permit,
        })
    };
    if is_small {
        return work();
    }
    // On a thread of its own, a large body does not hold up the small ones behind it.
    let turn = large_turns.acquire_owned().await;
    tokio::task::spawn_blocking(move || (work(), turn).0)
        .await
        .unwrap_or_else(|error| {
            Err(Rejection(
                StatusCode::INTERNAL_SERVER_ERROR,
                error.to_string(),
            ))
        })
}
