//! `pgwarden serve` as a process: certificates, shutdown, limits, logs and metrics.

use std::fs;

use rcgen::KeyPair;
use serde_json::Value;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::convert::command;
use crate::serve::{admission, conversion, serve};
use crate::support::https::{Client, certificate_for};
use crate::support::*;

fn in_an_hour() -> i64 {
    jiff::Timestamp::now().as_second() + 3600
}

/// The key in its algorithm's own format, which is what lies in the OCTET STRING that ends a PKCS#8
/// key.
fn traditional(key: &KeyPair, label: &str) -> String {
    use base64::Engine;
    use x509_parser::der_parser::parse_der;
    let der = key.serialize_der();
    let (_, outer) = parse_der(&der).unwrap();
    let inner = base64::prelude::BASE64_STANDARD
        .encode(outer.as_sequence().unwrap()[2].as_slice().unwrap());
    format!("-----BEGIN {label} KEY-----\n{inner}\n-----END {label} KEY-----\n")
}

#[test]
fn files_are_reloaded_in_every_key_format_and_a_bad_pair_keeps_the_last_good_one() {
    let (server, home) = serve("");
    let write = |name: &str, content: &str| {
        fs::write(home.path().join("certs").join(name), content).unwrap()
    };
    let is_trusted_by = |authority: &str| {
        Client {
            authority: authority.into(),
            ..server.client()
        }
        .send("GET", "/readyz", "")
        .is_ok()
    };
    let mut trusted = server.client().authority;
    for (algorithm, label) in [
        (&rcgen::PKCS_RSA_SHA256, Some("RSA PRIVATE")),
        (&rcgen::PKCS_ECDSA_P256_SHA256, Some("EC PRIVATE")),
        (&rcgen::PKCS_ED25519, None),
    ] {
        let key = KeyPair::generate_for(algorithm).unwrap();
        let pem = label.map_or_else(|| key.serialize_pem(), |label| traditional(&key, label));
        let (authority, certificate, _) = certificate_for("localhost", in_an_hour(), key);
        let complaints = server.log().matches("keeping the last good").count();
        write(
            "tls.crt",
            if label.is_some() {
                &certificate
            } else {
                &certificate[..200]
            },
        );
        eventually(
            || server.log().matches("keeping the last good").count(),
            |count| *count > complaints,
        );
        assert!(is_trusted_by(&trusted));

        write("tls.crt", &certificate);
        write("tls.key", &pem);
        becomes(|| is_trusted_by(&authority), true);
        trusted = authority;
    }
}

#[test]
fn an_expired_certificate_makes_the_server_unready_and_shows_in_the_metrics() {
    let (server, home) = serve("");
    let end = jiff::Timestamp::now().as_second() + 8;
    let (_, certificate, key) = certificate_for("localhost", end, KeyPair::generate().unwrap());
    fs::write(home.path().join("certs/tls.key"), key).unwrap();
    fs::write(home.path().join("certs/tls.crt"), certificate).unwrap();
    becomes(|| server.plain_get("/readyz").0, 503);
    assert_contains(
        &server.plain_get("/metrics").1,
        &format!("pgwarden_certificate_expiry_timestamp_seconds {end}"),
    );
}

#[test]
fn a_client_ca_admits_only_its_own_clients() {
    let (mut server, home) = serve("");
    let [(authority, certificate, key), (_, other, other_key)] = [(); 2]
        .map(|()| certificate_for("kube-apiserver", in_an_hour(), KeyPair::generate().unwrap()));
    fs::write(home.path().join("clients.crt"), authority).unwrap();
    server.kill();
    server.flags += " --client-ca-file clients.crt";
    server.start();
    let admitted = [Some((certificate, key)), Some((other, other_key)), None].map(|identity| {
        Client {
            identity,
            ..server.client()
        }
        .send("GET", "/healthz", "")
        .is_ok()
    });
    assert_eq!(admitted, [true, false, false]);
}

#[test]
fn after_sigterm_it_is_unready_serves_on_and_finishes_a_call_in_flight() {
    let (mut server, _home) = serve("--shutdown-delay 3s");
    let review = admission("CREATE", &manifest("db", ""), &Value::Null).to_string();
    let mut stream = RUNTIME.block_on(server.client().connect()).unwrap();
    RUNTIME
        .block_on(
            stream.write_all(
                format!(
                    "POST /validate HTTP/1.1\r\nhost: a\r\ncontent-length: {}\r\n\r\n",
                    review.len()
                )
                .as_bytes(),
            ),
        )
        .unwrap();

    server.process().signal(rustix::process::Signal::TERM);
    becomes(|| server.plain_get("/readyz").0, 503);
    assert_eq!(server.review("/validate", &review)["allowed"], true);
    becomes(
        || std::net::TcpStream::connect(("127.0.0.1", server.port)).is_ok(),
        false,
    );
    let mut answer = Vec::new();
    RUNTIME.block_on(async {
        stream.write_all(review.as_bytes()).await.unwrap();
        let _ = stream.read_to_end(&mut answer).await;
    });
    assert_contains(&String::from_utf8_lossy(&answer), r#""allowed":true"#);
    becomes(|| server.process().exit_code(), Some(Some(0)));
}

#[test]
fn slow_and_huge_clients_do_not_starve_admission_and_are_cut_off() {
    let (server, _home) = serve("");
    let begin = |request: String| {
        RUNTIME.block_on(async {
            let mut stream = server.client().connect().await.unwrap();
            stream.write_all(request.as_bytes()).await.unwrap();
            stream
        })
    };
    let post = |path: &str, length: usize| {
        format!("POST {path} HTTP/1.1\r\nhost: a\r\ncontent-length: {length}\r\n\r\n{{")
    };
    let _conversions: Vec<_> = (0..8)
        .flat_map(|_| [256 << 20, 8 << 20])
        .map(|length| begin(post("/convert", length)))
        .collect();
    let large = manifest(
        "db",
        &format!("podAnnotations: {{note: {}}}", "x".repeat(200_000)),
    );
    assert_eq!(
        server.review("/validate", admission("CREATE", &large, &Value::Null))["allowed"],
        true
    );
    let _reviews: Vec<_> = (0..8).map(|_| begin(post("/validate", 8 << 20))).collect();
    let mut silent = std::net::TcpStream::connect(("127.0.0.1", server.port)).unwrap();
    let (mut half_headers, mut half_body) = (
        begin("POST /validate HTTP/1.1\r\n".into()),
        begin(post("/validate", 100)),
    );

    assert_eq!(
        server.review(
            "/validate",
            admission("CREATE", &manifest("db", ""), &Value::Null)
        )["allowed"],
        true
    );
    assert_eq!(
        server.review(
            "/convert",
            conversion("acid.zalan.do/v2beta1", [manifest("db", "")].into())
        )["result"]["status"],
        "Success"
    );

    assert_eq!(std::io::Read::read(&mut silent, &mut [0]).unwrap(), 0);
    let mut answer = [0; 12];
    RUNTIME.block_on(async {
        half_body.read_exact(&mut answer).await.unwrap();
        assert!(!matches!(half_headers.read(&mut [0]).await, Ok(1)));
    });
    assert_eq!(&answer, b"HTTP/1.1 408");
}

#[test]
fn logs_and_metrics_name_the_review_the_cluster_and_the_rule_but_nothing_of_the_spec() {
    let (server, _home) = serve("--log-format json --log-level debug");
    server.review(
        "/validate",
        admission(
            "CREATE",
            &merged(
                manifest("db", "users: {Confidential: []}"),
                "metadata: {namespace: shop}",
            ),
            &Value::Null,
        ),
    );
    let (log, metrics) = (server.log(), server.plain_get("/metrics").1);
    let line = log
        .lines()
        .map(|line| serde_json::from_str::<Value>(line).unwrap())
        .find(|line| line["message"] == "review")
        .unwrap();
    assert_eq!(
        [&line["uid"], &line["result"], &line["rules"]],
        ["the-uid", "refused", "user-name-invalid"]
    );
    assert_eq!([&line["namespace"], &line["name"]], ["shop", "db"]);
    assert_contains(
        &metrics,
        r#"pgwarden_reviews_total{route="/validate",result="refused"} 1"#,
    );
    assert_contains(
        &metrics,
        r#"pgwarden_findings_total{rule="user-name-invalid",severity="deny"} 1"#,
    );
    assert_contains(
        &metrics,
        r#"pgwarden_review_duration_seconds_count{route="/validate"} 1"#,
    );
    assert!(!(log + &metrics).contains("onfidential"));
}

#[test]
fn what_warn_only_mode_lets_through_is_counted_and_logged_apart() {
    let (mut server, home) = serve("");
    fs::write(home.path().join("config.yaml"), "warnOnly: true").unwrap();
    server.kill();
    server.flags += " --config config.yaml";
    server.start();
    let wrong = manifest("db", "users: {ShopApp: []}");
    let earlier = merged(wrong.clone(), "spec: {users: {other: []}}");
    for (operation, old) in [("CREATE", &Value::Null), ("UPDATE", &earlier)] {
        assert_eq!(
            server.review("/validate", admission(operation, &wrong, old))["allowed"],
            true
        );
    }
    for result in ["would-refuse", "warned"] {
        let line = format!(r#"pgwarden_reviews_total{{route="/validate",result="{result}"}} 1"#);
        assert_contains(&server.plain_get("/metrics").1, &line);
    }
    assert_contains(
        &server.log(),
        r#"result="would-refuse" rules="user-name-invalid""#,
    );
}

#[test]
fn completions_know_the_commands() {
    assert_contains(&command("completions bash", "").ok(), "--validate-only");
}

#[test]
fn by_default_it_listens_on_both_families_even_where_the_host_keeps_them_apart() {
    let home = tempfile::TempDir::new().unwrap();
    // In a network namespace of its own, the default addresses reach nobody.
    let script = "echo 1 >/proc/sys/net/ipv6/bindv6only && exec \"$0\" serve --no-reconciler";
    let binary = env!("CARGO_BIN_EXE_pgwarden");
    let mut command = process::isolated("unshare", home.path());
    command.args(["--map-root-user", "--net", "sh", "-c", script, binary]);
    let server = process::Process::start(&mut command, home.path().join("log"));
    eventually(
        || server.log(),
        |log| log.contains("[::]:8443") && log.contains("[::]:8080"),
    );

    for port in [8443, 8080] {
        let mut rival = process::isolated("nsenter", home.path());
        let target = server.id().to_string();
        rival.args([
            "--target",
            &target,
            "--user",
            "--net",
            "--preserve-credentials",
        ]);
        rival.args([
            "timeout",
            "60",
            binary,
            "serve",
            "--listen",
            &format!("0.0.0.0:{port}"),
        ]);
        assert_contains(
            &process::run(&mut rival, "").failed(),
            &format!("cannot listen on 0.0.0.0:{port}"),
        );
    }
}
