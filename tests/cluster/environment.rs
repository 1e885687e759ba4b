//! What the commands take from their environment: proxies, and the choice of a cluster.

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::support::lab::*;
use crate::support::operator::*;
use crate::support::process::{free_port, run};
use crate::support::*;

/// An HTTP proxy to loopback. Returns its URL and the count of its tunnels.
fn proxy() -> (String, Arc<AtomicUsize>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let tunnels = Arc::new(AtomicUsize::new(0));
    let count = Arc::clone(&tunnels);
    std::thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            let lines = BufReader::new(&client).lines().map(Result::unwrap);
            let head: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
            let target = head[0].split(' ').nth(1).unwrap();
            assert!(target.starts_with("127.0.0.1:"), "{target}");
            let server = TcpStream::connect(target).unwrap();
            client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").unwrap();
            count.fetch_add(1, Ordering::Relaxed);
            for (from, to) in [(&client, &server), (&server, &client)] {
                let (mut from, mut to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
                std::thread::spawn(move || std::io::copy(&mut from, &mut to));
            }
        }
    });
    (url, tunnels)
}

#[test]
fn a_proxy_is_used_from_the_environment_or_the_kubeconfig_unless_no_proxy_names_the_server() {
    let lab = Lab::start(None, "");
    let (url, tunnels) = proxy();
    let mut config = read_yaml(lab.kubeconfig.clone());
    config["clusters"][0]["cluster"]["proxy-url"] = url.clone().into();
    let file = lab.path().join("proxied.kubeconfig");
    std::fs::write(&file, config.to_string()).unwrap();
    for (variables, is_used) in [
        (&[("HTTPS_PROXY", &*url)][..], true),
        (&[("KUBECONFIG", file.to_str().unwrap())], true),
        (&[("HTTPS_PROXY", &url), ("NO_PROXY", "127.0.0.1")], false),
    ] {
        let mut command = lab.command("pgwarden", "uninstall --dry-run");
        assert_contains(
            &run(command.envs(variables.to_vec()), "").ok(),
            "restored the CRD",
        );
        assert_eq!(
            tunnels.swap(0, Ordering::Relaxed) > 0,
            is_used,
            "{variables:?}"
        );
    }
}

#[test]
fn every_command_talks_to_the_cluster_that_is_named_and_to_no_other() {
    let lab = Lab::start(None, "");
    lab.pretend_cluster(Release::One, "db", "");
    let mut config = read_yaml(lab.kubeconfig.clone());
    config["current-context"] = "other".into();
    let mut other = config["contexts"][0].clone();
    other["name"] = "other".into();
    other["context"]["cluster"] = "other".into();
    config["contexts"].as_array_mut().unwrap().push(other);
    let closed = format!(
        "{{name: other, cluster: {{server: 'http://127.0.0.1:{}'}}}}",
        free_port()
    );
    config["clusters"]
        .as_array_mut()
        .unwrap()
        .push(yaml(&closed));
    let both = lab.path().join("both.kubeconfig");
    std::fs::write(&both, config.to_string()).unwrap();
    let (ours, both) = (lab.kubeconfig.to_str().unwrap(), both.to_str().unwrap());

    for (arguments, expected) in [
        ("status", "PRIMARY"),
        ("doctor", "installed in full"),
        ("check --live -", "checked 1 manifest"),
        ("plan --live -", "1 unchanged"),
        ("switchover db --to db-7", "db-7"),
        ("uninstall --dry-run", "restored the CRD"),
        (&lab.server.install_command(), "reaches pgwarden"),
    ] {
        let with = |flags: &str, variables: &[(&str, &str)]| {
            let mut command = lab.command("pgwarden", &format!("{arguments} {flags}"));
            command.env("KUBECONFIG", both).envs(variables.to_vec());
            let outcome = run(&mut command, manifest("db", "").to_string());
            outcome.stdout + &outcome.stderr
        };
        assert_contains(&with("", &[]), "out of reach");
        assert_contains(&with("--context kind-kind", &[]), expected);
        assert_contains(&with("", &[("PGWARDEN_CONTEXT", "kind-kind")]), expected);
        assert_contains(&with(&format!("--kubeconfig {ours}"), &[]), expected);
        let elsewhere = [("KUBECONFIG", ours), ("PGWARDEN_CONTEXT", "staging")];
        assert_contains(&with("", &elsewhere), "usable context \"staging\"");
    }
    let serve = lab.pgwarden("serve --kubeconfig missing").failed();
    assert_contains(&serve, "cannot read the kubeconfig missing");
}
