//! What the commands take from their environment: proxies, and variables that two of them share.

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::support::lab::*;
use crate::support::operator::*;
use crate::support::process::run;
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
fn a_shared_variable_counts_only_where_it_can_be_meant_and_a_commands_own_comes_first() {
    let lab = Lab::start(None, "");
    lab.pretend_cluster(Release::One, "db", "");
    let with = |arguments: &str, variables: &[(&str, &str)]| {
        let mut command = lab.command("pgwarden", arguments);
        let outcome = run(
            command.envs(variables.to_vec()),
            manifest("db", "").to_string(),
        );
        outcome.stdout + &outcome.stderr
    };
    let (version, pod) = (("PGWARDEN_TO", "v2"), ("PGWARDEN_TO", "db-7"));
    let home = ("PGWARDEN_NAMESPACE", "pgwarden");
    for (arguments, variables, expected) in [
        ("convert -", &[version][..], "acid.zalan.do/v2"),
        ("convert -", &[pod], "give --to v1 or --to v2"),
        (
            "convert -",
            &[pod, ("PGWARDEN_CONVERT_TO", "v2")],
            "acid.zalan.do/v2",
        ),
        (
            "switchover db --failover",
            &[version],
            "--failover needs --to",
        ),
        ("switchover db", &[pod], "db-7"),
        ("switchover db", &[home], "which PGWARDEN_NAMESPACE names"),
        (
            "switchover db",
            &[pod, home, ("PGWARDEN_SWITCHOVER_NAMESPACE", "default")],
            "db-7",
        ),
    ] {
        assert_contains(&with(arguments, variables), expected);
    }
}
