//! Stands between pgwarden and the real API server, and makes its reads slow or fail.

use std::path::{Path, PathBuf};
use std::time::Duration;

use axum::body::Body;
use axum::extract::Request;
use axum::response::{IntoResponse, Response};
use futures::StreamExt;
use hyper::{Method, StatusCode};
use kube::config::{KubeConfigOptions, Kubeconfig};
use tokio::sync::watch;

use super::RUNTIME;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    None,
    /// Gets and lists take this long. Watches work.
    Slow(Duration),
    /// Gets and lists end with this code. Watches work.
    Fails(u16),
    /// Watches end too.
    Blind,
}

pub struct Proxy {
    pub kubeconfig: PathBuf,
    fault: watch::Sender<Fault>,
    task: tokio::task::JoinHandle<()>,
}

impl Proxy {
    /// Every request is passed on with the rights of `kubeconfig`.
    pub fn start(kubeconfig: &Path) -> Self {
        let (fault, faults) = watch::channel(Fault::None);
        let (address, task) = RUNTIME.block_on(async {
            let (file, options) = (
                Kubeconfig::read_from(kubeconfig),
                KubeConfigOptions::default(),
            );
            let config = kube::Config::from_custom_kubeconfig(file.unwrap(), &options).await;
            let client = kube::Client::try_from(config.unwrap()).unwrap();
            let handler = move |request| pass_on(client.clone(), faults.clone(), request);
            let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
            let address = listener.local_addr().unwrap();
            let server = axum::serve(listener, axum::Router::new().fallback(handler));
            (address, tokio::spawn(async { server.await.unwrap() }))
        });
        let kubeconfig = kubeconfig.with_extension("proxy");
        let config = format!(
            "{{current-context: a, contexts: [{{name: a, context: {{cluster: a, namespace: \
             pgwarden}}}}], clusters: [{{name: a, cluster: {{server: 'http://{address}'}}}}]}}"
        );
        std::fs::write(&kubeconfig, config).unwrap();
        Self {
            kubeconfig,
            fault,
            task,
        }
    }

    pub fn set(&self, fault: Fault) {
        self.fault.send_replace(fault);
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.task.abort();
    }
}

async fn pass_on(
    client: kube::Client,
    mut faults: watch::Receiver<Fault>,
    request: Request,
) -> Response {
    let is_watch = request
        .uri()
        .query()
        .is_some_and(|it| it.contains("watch=true"));
    let fault = *faults.borrow();
    match fault {
        _ if request.method() != Method::GET => {}
        Fault::Blind => return StatusCode::INTERNAL_SERVER_ERROR.into_response(),
        Fault::Fails(code) if !is_watch => {
            return StatusCode::from_u16(code).unwrap().into_response();
        }
        Fault::Slow(time) if !is_watch => tokio::time::sleep(time).await,
        _ => {}
    }
    let (mut head, body) = request.into_parts();
    head.headers.remove("host");
    let body = axum::body::to_bytes(body, usize::MAX)
        .await
        .unwrap_or_default();
    let Ok(response) = client.send(Request::from_parts(head, body.into())).await else {
        return StatusCode::BAD_GATEWAY.into_response();
    };
    let blinded = async move { drop(faults.wait_for(|it| *it == Fault::Blind).await) };
    response.map(|body| Body::from_stream(Body::new(body).into_data_stream().take_until(blinded)))
}
