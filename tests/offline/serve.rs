//! The routes of `pgwarden serve`, with no cluster behind it.

use std::os::unix::fs::PermissionsExt;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use hyper::Version;
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::support::https::Client;
use crate::support::operator::Release;
use crate::support::server::Server;
use crate::support::*;

pub fn serve(flags: &str) -> (Server, TempDir) {
    let home = TempDir::new().unwrap();
    (Server::new(home.path(), None, flags).started(), home)
}

pub fn admission(operation: &str, object: &Value, old: &Value) -> Value {
    let kind = json!({"group": "acid.zalan.do", "version": "v1", "kind": "postgresql"});
    let request = json!({
        "uid": "the-uid",
        "kind": kind,
        "operation": operation,
        "object": object,
        "oldObject": old,
    });
    json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request})
}

pub fn conversion(version: &str, objects: Value) -> Value {
    let request = json!({"uid": "the-uid", "desiredAPIVersion": version, "objects": objects});
    json!({"apiVersion": "apiextensions.k8s.io/v1", "kind": "ConversionReview", "request": request})
}

fn patched(object: &Value, response: &Value) -> Value {
    assert_eq!(response["patchType"], "JSONPatch");
    let patch: json_patch::Patch =
        serde_json::from_slice(&BASE64_STANDARD.decode(text(&response["patch"])).unwrap()).unwrap();
    let mut object = object.clone();
    json_patch::patch(&mut object, &patch).unwrap();
    object
}

#[test]
fn with_no_cluster_and_no_certificate_it_serves_both_http_versions_and_keeps_its_certificate() {
    let (mut server, home) = serve("");
    let client = server.client();
    assert_eq!(
        std::fs::metadata(home.path().join("certs/tls.key"))
            .unwrap()
            .permissions()
            .mode()
            & 0o777,
        0o600
    );
    eventually(
        || server.log(),
        |log| log.contains("the reconciler is waiting"),
    );
    server.kill();
    server.start();
    for (version, host) in [
        (Version::HTTP_11, "localhost"),
        (Version::HTTP_2, "127.0.0.1"),
    ] {
        let client = Client {
            version,
            host: host.into(),
            ..client.clone()
        };
        for path in ["/healthz", "/readyz", "/metrics"] {
            assert_eq!(
                (
                    client.send("GET", path, "").unwrap().0,
                    server.plain_get(path).0
                ),
                (200, 200),
                "{path}"
            );
        }
        let (_, answer) = client
            .send(
                "POST",
                "/validate",
                admission("CREATE", &manifest("db", ""), &Value::Null).to_string(),
            )
            .unwrap();
        assert_eq!(
            yaml(&answer),
            yaml(
                "{apiVersion: admission.k8s.io/v1, kind: AdmissionReview, response: {uid: \
                 the-uid, allowed: true}}"
            )
        );
    }
    assert_eq!(
        server::plain_http(("127.0.0.1", server.http_port), "POST /validate", "{}").0,
        404
    );
}

#[test]
fn one_answer_holds_every_fault_with_422_on_create_and_403_on_update() {
    let (server, _home) = serve("");
    let bad = manifest(
        "shop-db",
        "numberOfInstances: 1, service: {nodePort: 30432}, patroni: {switchover: {enabled: true, \
         type: Failover}}",
    );
    for (operation, old, code, reason) in [
        ("CREATE", Value::Null, 422, "Invalid"),
        ("UPDATE", manifest("shop-db", ""), 403, "Forbidden"),
    ] {
        let status = server.review("/validate", admission(operation, &bad, &old))["status"].take();
        assert_eq!(
            (&status["code"], &status["reason"]),
            (&json!(code), &json!(reason))
        );
        let causes = status["details"]["causes"].as_array().unwrap().iter();
        let lines: Vec<String> = causes
            .map(|cause| format!("* {}: {}", text(&cause["field"]), text(&cause["message"])))
            .collect();
        assert_eq!(
            lines,
            text(&status["message"]).lines().skip(1).collect::<Vec<_>>()
        );
        assert_eq!(
            lines,
            [
                "* spec.patroni.switchover.targetInstance: a Failover needs a target instance; \
                 name the pod to promote (shop-db-0), or use type Switchover \
                 [failover-needs-target]",
                "* spec.numberOfInstances: a switchover needs at least two instances, and this \
                 cluster has 1; set numberOfInstances to 2 or more, or set \
                 spec.patroni.switchover.enabled to false [switchover-needs-two-instances]",
                "* spec.service.nodePort: nodePort 30432 cannot be set with type ClusterIP; set \
                 spec.service.type to NodePort or LoadBalancer, or remove nodePort \
                 [node-port-with-cluster-ip]",
            ]
        );
    }
}

#[test]
fn a_body_that_is_not_a_review_gets_400_with_the_cause() {
    let (server, _home) = serve("");
    for path in ["/validate", "/convert", "/mutate/status", "/mutate/crd"] {
        for (body, cause) in [
            (&b""[..], "EOF"),
            (b"hello", "expected value"),
            (b"\xff", "utf-8"),
            (
                br#"{"apiVersion":"v1","kind":"Pod"}"#,
                "missing field `request`",
            ),
            (br#""hunter2""#, "invalid type: string"),
        ] {
            let (code, message) = server.client().send("POST", path, body).unwrap();
            assert_eq!(code, 400, "{path}");
            assert_contains(&message, cause);
            assert!(!message.contains("hunter2"));
        }
    }
}

#[test]
fn a_stored_object_that_is_too_deep_or_too_large_is_still_judged_and_can_be_mended() {
    let (server, _home) = serve("");
    let protected = merged(
        manifest("db", ""),
        "metadata: {annotations: {pgwarden.dev/protect: 'true'}}",
    );
    let odd = merged(protected.clone(), "spec: {odd: ODD}");
    let deep = "[".repeat(200) + &"]".repeat(200);
    for value in [deep, format!("[{}0]", "0,".repeat(1_000_000))] {
        for (operation, object, refusal) in [
            ("DELETE", Value::Null, Some("[delete-protected]")),
            (
                "UPDATE",
                merged(odd.clone(), "spec: {numberOfInstances: 3}"),
                Some("[wrong-type]"),
            ),
            (
                "UPDATE",
                merged(protected.clone(), "spec: {users: {A b: []}}"),
                Some("spec.users"),
            ),
            (
                "UPDATE",
                merged(odd.clone(), "metadata: {annotations: null}"),
                None,
            ),
            ("UPDATE", protected.clone(), None),
        ] {
            let review = admission(operation, &object, &odd)
                .to_string()
                .replace("\"ODD\"", &value);
            let response = server.review("/validate", review);
            assert_eq!(
                response["allowed"],
                refusal.is_none(),
                "{operation} {object}: {response}"
            );
            assert_contains(
                &text(&response["status"]["message"]),
                refusal.unwrap_or_default(),
            );
        }
    }
}

#[test]
fn a_review_with_an_unreadable_object_gets_an_answer_with_its_uid_and_the_path() {
    let (server, _home) = serve("");
    let deep = admission("CREATE", &manifest("db", "env: DEEP"), &Value::Null)
        .to_string()
        .replace("\"DEEP\"", &("[".repeat(9999) + &"]".repeat(9999)));
    let create = |object: Value| admission("CREATE", &object, &Value::Null).to_string();
    for (review, path) in [
        (
            create(manifest("db", "numberOfInstances: two")),
            "spec.numberOfInstances",
        ),
        (create(merged(manifest("db", ""), "spec: [1]")), "spec"),
        (create(json!("text")), "object"),
        (create(Value::Null), "object"),
        (deep, "object"),
    ] {
        let response = server.review("/validate", &review);
        assert_eq!(
            (
                &response["uid"],
                &response["status"]["details"]["causes"][0]["field"]
            ),
            (&json!("the-uid"), &json!(path))
        );
        assert_contains(&text(&response["status"]["message"]), "[wrong-type]");
    }
    for path in ["/mutate/status", "/mutate/crd"] {
        let response = server.review(path, admission("UPDATE", &json!(7), &json!(7)));
        assert_eq!(
            (&response["uid"], &response["allowed"], &response["patch"]),
            (&json!("the-uid"), &json!(true), &Value::Null)
        );
        assert_contains(&text(&response["warnings"][0]), "request.object");
    }
    for (objects, version, cause) in [
        (
            json!([manifest("db", ""), 7]),
            "acid.zalan.do/v2beta1",
            "request.objects[1]",
        ),
        (
            json!([{"apiVersion": "acid.zalan.do/v9"}]),
            "acid.zalan.do/v2beta1",
            "request.objects[0]",
        ),
        (
            vec![json!({}); 200_001].into(),
            "acid.zalan.do/v2beta1",
            "at most 200000",
        ),
        (json!([]), "acid.zalan.do/v9", "request.desiredAPIVersion"),
    ] {
        let response = server.review("/convert", conversion(version, objects));
        assert_eq!(
            (&response["uid"], &response["result"]["status"]),
            (&json!("the-uid"), &json!("Failure"))
        );
        assert_contains(&text(&response["result"]["message"]), cause);
    }
}

#[test]
fn a_body_over_the_limit_gets_413_before_it_is_sent() {
    let (server, _home) = serve("");
    for (path, limit) in [
        ("/validate", 8 << 20),
        ("/mutate/status", 8 << 20),
        ("/mutate/crd", 8 << 20),
        ("/convert", 256 << 20),
    ] {
        let mut answer = [0; 12];
        RUNTIME.block_on(async {
            let mut stream = server.client().connect().await.unwrap();
            stream
                .write_all(
                    format!(
                        "POST {path} HTTP/1.1\r\nhost: a\r\ncontent-length: {}\r\n\r\n",
                        limit + 1
                    )
                    .as_bytes(),
                )
                .await
                .unwrap();
            stream.read_exact(&mut answer).await.unwrap();
        });
        assert_eq!(&answer, b"HTTP/1.1 413", "{path}");
    }
    let mut review = admission("CREATE", &manifest("db", ""), &Value::Null).to_string();
    review += &" ".repeat((8 << 20) - review.len());
    assert_eq!(server.review("/validate", &review)["allowed"], true);
    assert_eq!(
        server
            .client()
            .send("POST", "/validate", review + " ")
            .unwrap()
            .0,
        413
    );
}

#[test]
fn a_body_of_unknown_length_is_read_or_cut_off_at_the_limit() {
    let (server, _home) = serve("");
    let review = admission("CREATE", &manifest("db", ""), &Value::Null).to_string();
    for (padding_chunks, expected) in [(1, b"HTTP/1.1 200"), (9, b"HTTP/1.1 413")] {
        let chunks = std::iter::repeat_n(" ".repeat(1 << 20), padding_chunks)
            .chain([review.clone(), String::new()]);
        let body: String = chunks
            .map(|chunk| format!("{:x}\r\n{chunk}\r\n", chunk.len()))
            .collect();
        let mut answer = [0; 12];
        RUNTIME.block_on(async {
            let mut stream = server.client().connect().await.unwrap();
            stream
                .write_all(
                    format!(
                        "POST /validate HTTP/1.1\r\nhost: a\r\ntransfer-encoding: \
                         chunked\r\n\r\n{body}"
                    )
                    .as_bytes(),
                )
                .await
                .unwrap();
            stream.flush().await.unwrap();
            stream.read_exact(&mut answer).await.unwrap();
        });
        assert_eq!(&answer, expected);
    }
}

#[test]
fn a_batch_of_mixed_versions_comes_back_in_order() {
    let (server, _home) = serve("");
    let already = merged(
        manifest("b", ""),
        "apiVersion: acid.zalan.do/v2beta1, status: {as: is}",
    );
    let response = server.review(
        "/convert",
        conversion(
            "acid.zalan.do/v2beta1",
            json!([merged(manifest("a", ""), "status: Running"), already]),
        ),
    );
    assert_eq!(response["result"]["status"], "Success");
    assert_eq!(
        state(&response["convertedObjects"][0], "Ready"),
        "True Running"
    );
    assert_eq!(response["convertedObjects"][1], already);
}

#[test]
fn the_crd_hook_points_a_new_crd_at_the_way_it_was_called_and_leaves_other_crds_alone() {
    let (server, _home) = serve("");
    let crd = Release::Two.crd();
    let extended = patched(
        &crd,
        &server.review("/mutate/crd", admission("CREATE", &crd, &Value::Null)),
    );
    let client_config = &extended["spec"]["conversion"]["webhook"]["clientConfig"];
    assert_eq!(
        client_config["url"],
        format!("https://localhost:{}/convert", server.port)
    );
    assert_eq!(
        client_config["caBundle"],
        BASE64_STANDARD.encode(server.client().authority)
    );
    for unchanged in [
        extended,
        merged(crd, "metadata: {name: others.example.com}"),
    ] {
        assert_eq!(
            server.review("/mutate/crd", admission("UPDATE", &unchanged, &unchanged))["patch"],
            Value::Null
        );
    }
}

#[test]
fn an_api_server_that_hangs_refuses_nothing_and_holds_up_no_answer() {
    let (home, silent) = (
        TempDir::new().unwrap(),
        std::net::TcpListener::bind("127.0.0.1:0").unwrap(),
    );
    let kubeconfig = home.path().join("kubeconfig");
    let config = format!(
        "{{current-context: a, contexts: [{{name: a, context: {{cluster: a}}}}], \
         clusters: [{{name: a, cluster: {{server: 'http://{}'}}}}]}}",
        silent.local_addr().unwrap()
    );
    std::fs::write(&kubeconfig, config).unwrap();
    let server = Server::new(
        home.path(),
        Some(&kubeconfig),
        "--no-reconciler --operator-namespace db",
    )
    .started();
    let review = |change| {
        let cluster = merged(manifest("db", change), "metadata: {namespace: shop}");
        server.review("/validate", admission("CREATE", &cluster, &Value::Null))
    };
    let timed_out = r#"pgwarden_lookups_total{kind="Secret",result="timeout"}"#;
    let response = eventually(
        || review("envFrom: [{secretRef: {name: a}}]"),
        |_| server.plain_get("/metrics").1.contains(timed_out),
    );
    assert_eq!(response["allowed"], true);
    assert_contains(&response["warnings"].to_string(), "not checked: ");
    // The operator's settings could excuse the one mistake, and not the other.
    assert_contains(
        &review("numberOfInstances: 1, patroni: {switchover: {enabled: true}}")["warnings"]
            .to_string(),
        "other settings",
    );
    assert_eq!(review("service: {nodePort: 30432}")["allowed"], false);
}
