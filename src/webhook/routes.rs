//! Ties the routes to HTTP: bodies in, answers out, metrics and the log.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Instant;

use axum::Router;
use axum::body::Body;
use axum::extract::{Request, State};
use axum::http::{StatusCode, Version, header};
use axum::middleware::map_response;
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodRouter, get, post};
use bytes::Bytes;
use jiff::Timestamp;
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;

use super::answer::{Answer, NotAReview};
use super::body::{ADMISSION_LIMIT, CONVERSION_LIMIT, Held, Rejection, Room, SMALL};
use super::probe::Flags;
use super::validate::{Circumstances, Progress, Text};
use super::{convert, mutate_crd, mutate_status, operator, validate};
use crate::crd::endpoint::{
    CONVERT_PATH, CRD_PATH, CRD_WITHOUT_CONVERSION_PATH, Endpoint, OPERATOR_PATH, PROTECTED_PATH,
    STATUS_PATH, VALIDATE_PATH,
};
use crate::crd::registration::Mode;
use crate::metrics::METRICS;
use crate::model::surroundings::{Source, Surroundings};
use crate::observe::{Environment, Purpose};
use crate::pki::serving::ServingCertificate;
use crate::rules::Severity;
use crate::text::{printable, shown_key};

pub struct Shared {
    environment: Arc<Environment>,
    certificate: Arc<ServingCertificate>,
    /// Cancelled at SIGTERM, some seconds before the server stops.
    leaving: CancellationToken,
    room: Room,
    /// The API server lets a delete through that has to wait, so no manifest may stand before it.
    room_for_deletes: Room,
}

impl Shared {
    pub fn new(
        environment: Arc<Environment>,
        certificate: Arc<ServingCertificate>,
        leaving: CancellationToken,
    ) -> Arc<Self> {
        Arc::new(Self {
            environment,
            certificate,
            leaving,
            room: Room::default(),
            room_for_deletes: Room::default(),
        })
    }
}

/// One call, with what has been looked up for it so far.
struct Call {
    head: axum::http::request::Parts,
    surroundings: Surroundings,
    progress: Progress,
    may_have_info: bool,
}

impl Call {
    fn host(&self) -> &str {
        let authority = self
            .head
            .uri
            .authority()
            .map(|authority| authority.as_str());
        let header = || self.head.headers.get(header::HOST)?.to_str().ok();
        authority.or_else(header).unwrap_or("localhost")
    }

    fn validate(
        &mut self,
        shared: &Shared,
        text: &Text<'_>,
        is_in_protected_namespace: bool,
    ) -> Result<Answer, NotAReview> {
        let environment = &shared.environment;
        let circumstances = Circumstances {
            policies: &environment.policies(),
            surroundings: &self.surroundings,
            is_in_protected_namespace,
            may_have_info: self.may_have_info,
            flags: Flags {
                operator_namespaces: &environment.operator_namespaces,
                looks_up: environment.looks_up,
            },
            now: Timestamp::now(),
        };
        validate::answer(text, circumstances, &mut self.progress)
    }
}

/// Makes a route's answer.
type Handler = fn(&Shared, &mut Call, &Text<'_>) -> Result<Answer, NotAReview>;

pub fn router(shared: Arc<Shared>) -> Router {
    let routes: [(&str, usize, Handler); 6] = [
        (VALIDATE_PATH, ADMISSION_LIMIT, |shared, call, text| {
            call.validate(shared, text, false)
        }),
        (PROTECTED_PATH, ADMISSION_LIMIT, |shared, call, text| {
            call.validate(shared, text, true)
        }),
        (CONVERT_PATH, CONVERSION_LIMIT, |_, _, text| {
            convert::answer(text.bytes)
        }),
        (STATUS_PATH, ADMISSION_LIMIT, |shared, _, text| {
            let has_reconciler = shared.environment.has_reconciler.load(Ordering::Relaxed);
            mutate_status::answer(text.bytes, has_reconciler, Timestamp::now())
        }),
        (CRD_PATH, ADMISSION_LIMIT, |shared, call, text| {
            mutate_crd::answer(
                text.bytes,
                Mode::Conversion,
                &Endpoint::from_host(call.host())
                    .trusting(shared.certificate.authority_pem().as_deref()),
            )
        }),
        (
            CRD_WITHOUT_CONVERSION_PATH,
            ADMISSION_LIMIT,
            |_, call, text| {
                mutate_crd::answer(
                    text.bytes,
                    Mode::NoConversion,
                    &Endpoint::from_host(call.host()),
                )
            },
        ),
    ];
    let router = routes
        .into_iter()
        .fold(health_routes(), |router, (path, limit, handler)| {
            let route = review_route(path, limit, handler);
            router.route(
                path,
                match path {
                    CRD_PATH => route.layer(map_response(close_connection)),
                    _ => route,
                },
            )
        });
    router
        .route(OPERATOR_PATH, post(operator_route))
        .with_state(shared)
}

/// The API server's next call may then reach another replica, which is how one of an earlier
/// release is found.
async fn close_connection(version: Version, mut response: Response) -> Response {
    if version == Version::HTTP_11 {
        let close = header::HeaderValue::from_static("close");
        response.headers_mut().insert(header::CONNECTION, close);
    }
    response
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
            respond(
                path,
                started,
                review(shared, request, limit, handler, large_turns).await,
            )
        },
    )
}

async fn operator_route(State(shared): State<Arc<Shared>>, request: Request) -> Response {
    let started = Instant::now();
    let review = async {
        let Held { bytes, permit } = shared
            .room
            .read(request.into_body(), ADMISSION_LIMIT)
            .await?;
        let answer = Box::pin(operator::answer(&bytes, &shared.environment)).await;
        let bytes = answer.map_err(|it| Rejection(StatusCode::BAD_REQUEST, it.to_string()))?;
        Ok(Held { bytes, permit })
    };
    respond(OPERATOR_PATH, started, review.await)
}

/// It also counts and logs the review.
fn respond(
    path: &'static str,
    started: Instant,
    outcome: Result<Held<Answer>, Rejection>,
) -> Response {
    match outcome {
        Ok(Held {
            bytes:
                Answer {
                    body,
                    uid,
                    result,
                    findings,
                    namespace,
                    name,
                    ..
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
            if !findings.is_empty() || matches!(result, "refused" | "would-refuse" | "failed") {
                let mut rules: Vec<&str> = findings.iter().map(|(rule, _)| *rule).collect();
                rules.dedup();
                tracing::info!(
                    route = path,
                    uid = printable(&uid, 64),
                    result,
                    rules = rules.join(","),
                    namespace = printable(&namespace, 63),
                    name = printable(shown_key(&name), 253),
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
}

async fn review(
    shared: Arc<Shared>,
    request: Request,
    limit: usize,
    handler: Handler,
    large_turns: Arc<Semaphore>,
) -> Result<Held<Answer>, Rejection> {
    let (head, body) = request.into_parts();
    let environment = &shared.environment;
    let room = match head.uri.path() {
        PROTECTED_PATH => &shared.room_for_deletes,
        _ => &shared.room,
    };
    let Held { bytes, permit } = room.read(body, limit).await?;
    let mut call = Call {
        head,
        surroundings: if environment.can_look_up() {
            Surroundings::open(Source::Cluster)
        } else {
            Surroundings::default()
        },
        progress: Progress::default(),
        may_have_info: false,
    };
    let (mut text, mut unconfirmed, mut deadline) = (Text::from(&*bytes), Vec::new(), None);
    loop {
        let answer;
        (call, answer) = match bytes.len() <= SMALL {
            true => {
                let answer = handler(&shared, &mut call, &text);
                (call, answer)
            }
            false => apart(&shared, (call, bytes.clone()), handler, &large_turns).await?,
        };
        let answer = answer.map_err(|it| Rejection(StatusCode::BAD_REQUEST, it.to_string()))?;
        if let Some(uid) = &answer.proof
            && Box::pin(environment.is_uid_of_registration(uid, &answer.namespace)).await
        {
            call.may_have_info = true;
            continue;
        }
        let mut lookups = call.surroundings.take_lookups();
        let is_screening = answer.purpose == Purpose::Screening;
        if !is_screening && !unconfirmed.is_empty() {
            lookups.append(&mut unconfirmed);
            deadline = None;
        }
        if lookups.is_empty() {
            return Ok(Held {
                bytes: answer,
                permit,
            });
        }
        text.forget_large_tree();
        let deadline =
            *deadline.get_or_insert_with(|| tokio::time::Instant::now() + answer.purpose.time());
        // The box keeps the future of a review small.
        let answers =
            Box::pin(environment.answer(&lookups, &answer.namespace, answer.purpose, deadline))
                .await;
        let answered = lookups
            .iter()
            .zip(&answers)
            .filter(|it| is_screening && it.1.is_some());
        unconfirmed.extend(answered.map(|(lookup, _)| lookup.clone()));
        call.surroundings.learn(lookups, answers);
    }
}

/// On a thread of its own, a large body does not hold up the small ones behind it. Its tree ends
/// with its turn.
async fn apart(
    shared: &Arc<Shared>,
    (mut call, bytes): (Call, Bytes),
    handler: Handler,
    large_turns: &Arc<Semaphore>,
) -> Result<(Call, Result<Answer, NotAReview>), Rejection> {
    let turn = Arc::clone(large_turns).acquire_owned().await;
    let shared = Arc::clone(shared);
    let work = move || {
        let answer = handler(&shared, &mut call, &Text::from(&*bytes));
        drop(turn);
        (call, answer)
    };
    let outcome = tokio::task::spawn_blocking(work).await;
    outcome.map_err(|error| Rejection(StatusCode::INTERNAL_SERVER_ERROR, error.to_string()))
}
