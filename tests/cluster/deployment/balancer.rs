//! Puts several replicas behind one address, as a Service does.

use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use super::*;
use crate::support::process::free_port;
use crate::support::server::plain_http;

const SHARED_CERTIFICATE: &str = "--cert-secret pgwarden-tls --cert-host pgwarden.pgwarden.svc \
    --cert-overlap 3s --shutdown-delay 2s";

/// Stands in for kube-proxy: each new connection goes to a replica that is ready.
pub struct Balancer {
    pub port: u16,
    /// The HTTPS and the plain port of each replica.
    replicas: Arc<Mutex<Vec<(u16, u16)>>>,
}

impl Balancer {
    pub fn start() -> Self {
        let balancer = Self {
            port: free_port(),
            replicas: Arc::default(),
        };
        let (listener, replicas) = (
            TcpListener::bind(("127.0.0.1", balancer.port)).unwrap(),
            Arc::clone(&balancer.replicas),
        );
        std::thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let mut replicas = replicas.lock().unwrap();
                replicas.reverse();
                let ready = replicas.iter().find(|(_, plain)| {
                    plain_http(("127.0.0.1", *plain), "GET /readyz", "").0 == 200
                });
                let Some(server) =
                    ready.and_then(|(port, _)| TcpStream::connect(("127.0.0.1", *port)).ok())
                else {
                    continue;
                };
                for (mut from, mut to) in [
                    (client.try_clone().unwrap(), server.try_clone().unwrap()),
                    (server, client),
                ] {
                    std::thread::spawn(move || {
                        let _ = (
                            to.set_nodelay(true),
                            std::io::copy(&mut from, &mut to),
                            to.shutdown(Shutdown::Write),
                        );
                    });
                }
            }
        });
        balancer
    }

    /// Two that start at once, with no Secret yet.
    pub fn start_replicas(&self, plane: &ControlPlane, flags: &str) -> [Server; 2] {
        self.start_each(plane, flags, |_, _| {})
    }

    /// `prepare` is given each replica, with its number, before it starts.
    pub fn start_each(
        &self,
        plane: &ControlPlane,
        flags: &str,
        prepare: fn(usize, &mut Server),
    ) -> [Server; 2] {
        let mut replicas = [0, 1].map(|number| {
            let mut replica = plane.server(&format!("{SHARED_CERTIFICATE} {flags}"));
            prepare(number, &mut replica);
            replica
        });
        replicas.iter_mut().for_each(Server::spawn);
        replicas.iter_mut().for_each(Server::await_ready);
        self.replicas.lock().unwrap().extend(
            replicas
                .iter()
                .map(|replica| (replica.port, replica.http_port)),
        );
        replicas
    }

    /// Points the installed Service reference here.
    pub fn take_over_service(&self, plane: &ControlPlane) {
        plane
            .api
            .delete("/api/v1/namespaces/pgwarden/services/pgwarden");
        plane.api.create(
            "/api/v1/namespaces/pgwarden/services",
            &yaml(
                "{metadata: {name: pgwarden}, spec: {type: ExternalName, externalName: localhost}}",
            ),
        );
        for path in [VALIDATING, MUTATING] {
            let patch = [0, 1].map(|hook| {
                json!({
                    "op": "replace",
                    "path": format!("/webhooks/{hook}/clientConfig/service/port"),
                    "value": self.port,
                })
            });
            plane.api.call("PATCH", path, &json!(patch)).unwrap();
        }
    }
}
