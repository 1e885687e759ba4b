//! Servers that keep pgwarden out, hang, or are no PostgreSQL at all.

use std::io::{Read, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};

use rustix::process::Signal;
use rustls::pki_types::PrivateKeyDer;

use super::*;
use crate::support::pod::free_address;
use crate::support::postgres::Postgres;

fn message_of(tag: u8, body: &[u8]) -> Vec<u8> {
    [&[tag][..], &(body.len() as u32 + 4).to_be_bytes(), body].concat()
}

/// After TLS and the startup message it sends `script`, and then `filler` without end.
struct Fake {
    address: String,
    heard: Arc<Mutex<Vec<u8>>>,
    _reservation: TcpListener,
}

impl Fake {
    fn start(script: Vec<u8>, filler: Vec<u8>) -> Self {
        let (address, reservation) = free_address();
        let listener = TcpListener::bind((&*address, 5432)).unwrap();
        let issued = rcgen::generate_simple_self_signed(["db".to_owned()]).unwrap();
        let key = PrivateKeyDer::try_from(issued.signing_key.serialize_der()).unwrap();
        let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
        let config = rustls::ServerConfig::builder_with_provider(provider);
        let config = config
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_no_client_auth();
        let config = Arc::new(
            config
                .with_single_cert(vec![issued.cert.der().clone()], key)
                .unwrap(),
        );
        let heard = Arc::<Mutex<Vec<u8>>>::default();
        let noted = Arc::downgrade(&heard);
        let serve = move |mut socket: std::net::TcpStream, heard: &Mutex<Vec<u8>>| {
            socket.read_exact(&mut [0; 8])?;
            socket.write_all(b"S")?;
            let tls = rustls::ServerConnection::new(Arc::clone(&config)).unwrap();
            let (mut stream, mut buffer) = (rustls::StreamOwned::new(tls, socket), [0; 4096]);
            let _ = stream.read(&mut buffer)?;
            stream.write_all(&script)?;
            while !filler.is_empty() {
                stream.write_all(&filler)?;
            }
            while let count @ 1.. = stream.read(&mut buffer)? {
                heard.lock().unwrap().extend(&buffer[..count]);
            }
            std::io::Result::Ok(())
        };
        std::thread::spawn(move || {
            for socket in listener.incoming().flatten() {
                let Some(heard) = noted.upgrade() else { return };
                let _ = serve(socket, &heard);
            }
        });
        Self {
            address,
            heard,
            _reservation: reservation,
        }
    }
}

#[test]
fn a_fake_server_gets_no_password_and_no_word_into_the_status_and_holds_up_no_one() {
    let (mut lab, postgres) = (start_lab(), Postgres::start(""));
    let authentication =
        |code: u8, data: &[u8]| message_of(b'R', &[&[0, 0, 0, code], data].concat());
    let logged_in = [authentication(0, b""), message_of(b'Z', b"I")].concat();
    let slow_hash = [
        authentication(10, b"SCRAM-SHA-256\0\0"),
        authentication(11, b"r=a,s=YQ==,i=4000000000"),
    ];
    let complaint = message_of(b'E', b"SFATAL\0C28000\0Mtenant's words\0\0");
    let notices = message_of(b'N', b"Mtenant's words\0\0").repeat(1000);
    let fakes = [
        (authentication(3, b""), vec![], "not safe"),
        (slow_hash.concat(), vec![], "not safe"),
        (complaint, vec![], "does not let the replication user in"),
        (
            [&logged_in[..], b"D\x7f\xff\xff\xff"].concat(),
            vec![0; 1 << 16],
            "too large",
        ),
        (logged_in.clone(), notices, "too large"),
        (logged_in, vec![], "not answered in time"),
    ]
    .map(|(script, filler, words)| (Fake::start(script, filler), words));
    add_cluster(&lab, "db", &postgres.address, "users: {app: []}");
    lab.await_state("db", "Ready", "False NotInEffect");
    let memory = lab.server.process().peak_memory();

    for (index, (fake, _)) in fakes.iter().enumerate() {
        add_cluster(
            &lab,
            &format!("fake{index}"),
            &fake.address,
            "users: {app: []}",
        );
    }
    for (index, (fake, words)) in fakes.iter().enumerate() {
        let object = await_words(
            &lab,
            &format!("fake{index}"),
            "Ready",
            "True Running",
            words,
        );
        assert_eq!(state(&object, "Drifted"), "Unknown NotChecked");
        assert!(!object.to_string().contains("tenant"), "{object}");
        let heard = fake.heard.lock().unwrap();
        assert!(!String::from_utf8_lossy(&heard).contains(STANDBY_PASSWORD));
    }
    postgres.sql("create role app login");
    lab.await_ready("db");
    assert!(lab.server.process().peak_memory() < memory + (30 << 20));
    assert!(!lab.server.log().contains("tenant"));
}

#[test]
fn a_database_that_keeps_pgwarden_out_is_not_checked_and_stays_ready() {
    let (lab, mut postgres) = (start_lab(), Postgres::start("log_connections = on\n"));
    // A Pod that only has the cluster's labels is never dialled.
    lab.add_credentials("stray", "standby", STANDBY_PASSWORD);
    lab.api.create(STATEFUL_SETS, &stateful_set("stray", 1, ""));
    lab.add_pretend_members("stray", &[&postgres.address]);
    lab.bare_cluster(Release::Two, "stray", "numberOfInstances: 1");
    await_words(&lab, "stray", "Ready", "True Running", "does not belong");
    assert!(!postgres.log().contains("user=standby"));

    add_cluster(&lab, "db", &postgres.address, "");
    let is_checked = || lab.await_state("db", "Drifted", "False NoDrift");
    let is_not_checked = |words| {
        await_words(&lab, "db", "Ready", "True Running", words);
        becomes(|| lab.server.gauge("database_checked", "db"), Some(0));
    };
    is_checked();
    postgres.admit("hostssl all all all password");
    is_not_checked("not safe");
    postgres.admit("hostssl all all all reject");
    is_not_checked("does not let");
    postgres.admit("hostssl all all all md5");
    postgres.sql("set password_encryption = md5; alter role standby password 'rotated'");
    let secret = format!("{CORE}/secrets/standby.db.credentials.postgresql.acid.zalan.do");
    lab.api.patch(&secret, "stringData: {password: rotated}");
    is_checked();
    postgres.signal(Signal::STOP);
    is_not_checked("not answered in time");
    postgres.signal(Signal::CONT);
    postgres.set("ssl = off");
    is_not_checked("no TLS");
    assert!(lab.events("db").iter().all(|it| it.starts_with("Normal")));
}

#[test]
fn without_bindings_and_managed_mode_no_one_logs_in_unless_asked_to() {
    let (mut lab, postgres) = (start_lab(), Postgres::start(""));
    add_cluster(&lab, "db", &postgres.address, "users: {app: []}");
    let base = lab.server.flags.clone();
    let alone = "--no-bindings --no-managed-mode";
    for (flags, expected) in [
        (&*format!("{alone} --database-checks"), "False NotInEffect"),
        (alone, "True Running"),
        ("", "False NotInEffect"),
        ("--no-database-checks", "True Running"),
    ] {
        lab.server.flags = format!("{base} {flags}");
        lab.server.restart_as(false);
        let object = lab.await_state("db", "Ready", expected);
        assert_eq!(
            condition(&object, "Drifted").is_null(),
            expected == "True Running"
        );
    }
}
