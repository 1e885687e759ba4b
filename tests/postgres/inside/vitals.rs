//! Archiving, storage, the certificate, and whether the primary takes writes.

use std::sync::atomic::Ordering;

use super::*;
use crate::support::postgres::Postgres;

const NEW_SEGMENT: &str = "select pg_logical_emit_message(true, '', 'a'), pg_switch_wal();";

#[test]
fn failing_archiving_a_full_disk_an_idle_slot_and_an_old_certificate_each_have_their_condition() {
    let mut lab = start_lab();
    let postgres = Postgres::start("archive_mode = on\narchive_command = '/bin/true'\n");
    let free = postgres.start_monitor();
    add_cluster(&lab, "db", &postgres.address, "volume: {size: 500Mi}");
    let gauge = |lab: &Lab, name| lab.server.gauge(name, "db");
    let well = lab.await_state("db", "StorageHealthy", "True EnoughSpace");
    assert!(condition(&well, "ContinuousArchiving").is_null());
    assert_eq!(state(&well, "CertificateValid"), "True CertificateCurrent");
    assert_eq!(gauge(&lab, "volume_free_bytes"), Some(512_000));

    postgres.set("archive_command = 'test -f %p'");
    postgres.sql(NEW_SEGMENT);
    lab.await_state("db", "ContinuousArchiving", "True ArchivingSucceeded");
    assert!(gauge(&lab, "last_archived_age_seconds").is_some());
    postgres.set("archive_command = 'exit 1'");
    postgres.sql(NEW_SEGMENT);
    lab.await_state("db", "ContinuousArchiving", "False ArchivingFailed");

    postgres.sql("select pg_create_physical_replication_slot('idle', true)");
    postgres.sql(&NEW_SEGMENT.repeat(5));
    let held = lab.await_state("db", "StorageHealthy", "False SlotHoldsWal");
    assert!(!message(&held, "StorageHealthy").contains("idle"));
    postgres.sql("select pg_drop_replication_slot('idle')");
    free.store(50, Ordering::Relaxed);
    lab.await_state("db", "StorageHealthy", "False VolumeAlmostFull");

    postgres.serve_certificate_that_ends_in(13);
    lab.await_state("db", "CertificateValid", "False CertificateExpiring");
    postgres.serve_certificate_that_ends_in(-1);
    let ill = lab.await_state("db", "CertificateValid", "False CertificateExpired");
    assert_eq!(state(&ill, "Ready"), "True Running");
    let ends = gauge(&lab, "certificate_expiry_timestamp_seconds").unwrap();
    assert!(ends < jiff::Timestamp::now().as_second() as u64);
    for name in [
        "continuous_archiving",
        "storage_healthy",
        "certificate_valid",
    ] {
        becomes(|| gauge(&lab, name), Some(0));
    }
    for reason in [
        "ArchivingFailed",
        "SlotHoldsWal",
        "VolumeAlmostFull",
        "CertificateExpired",
    ] {
        becomes(|| lab.count_events("db", &format!("Warning {reason}")), 1);
    }
    let page = lab.pgwarden("status db").ok();
    for words in [
        "Not archiving",
        "pg_log",
        "Storage at risk",
        "Renew the certificate",
    ] {
        assert_contains(&page, words);
    }
    // The figures go on moving.
    free.store(40, Ordering::Relaxed);
    lab.assert_settles();

    postgres.set("archive_command = 'test -f %p'");
    postgres.sql(NEW_SEGMENT);
    lab.await_state("db", "ContinuousArchiving", "True ArchivingSucceeded");
}

#[test]
fn available_goes_by_whether_a_write_can_be_committed() {
    let (lab, mut postgres) = (start_lab(), Postgres::start("synchronous_commit = local\n"));
    let strict = "patroni: {synchronous_mode: true, synchronous_mode_strict: true}";
    lab.add_credentials("db", "standby", STANDBY_PASSWORD);
    lab.add_pretend_workload("db", &[&postgres.address, "127.0.2.2"]);
    lab.bare_cluster(Release::Two, "db", strict);
    lab.await_state("db", "Available", "True Running");
    let available = || lab.summary("db")["available"].take();
    assert_eq!(available(), true);
    postgres.set("synchronous_commit = on");
    becomes(available, false);
    postgres.set("synchronous_commit = off");
    becomes(available, true);

    postgres.restart_in_recovery();
    lab.await_state("db", "Ready", "False InRecovery");
    lab.await_state("db", "Available", "False InRecovery");
    postgres.sql("select pg_promote()");
    lab.await_state("db", "Available", "True Running");
}

#[test]
fn a_fault_is_not_mended_by_going_out_of_sight() {
    let (lab, postgres, replica) = (start_lab(), Postgres::start(""), Postgres::start(""));
    let (_roomy, free) = (postgres.start_monitor(), replica.start_monitor());
    lab.add_credentials("db", "standby", STANDBY_PASSWORD);
    lab.add_pretend_workload("db", &[&postgres.address, &replica.address]);
    lab.bare_cluster(Release::Two, "db", "users: {app: []}");
    let look = |kind| state(&lab.stored("db"), kind);
    lab.await_state("db", "Ready", "False NotInEffect");

    postgres.admit("hostssl all all all reject");
    let unchecked = lab.await_state("db", "Drifted", "Unknown NotChecked");
    assert_eq!(state(&unchecked, "Ready"), "False NotInEffect");
    await_words(&lab, "db", "Ready", "True Running", "was not checked");
    postgres.admit("hostssl all all all md5");

    free.store(50, Ordering::Relaxed);
    lab.await_state("db", "StorageHealthy", "False VolumeAlmostFull");
    lab.publish_member("db-1", "state: crashed, role: replica");
    stays(
        4,
        || look("StorageHealthy"),
        "False VolumeAlmostFull".to_owned(),
    );
    free.store(500, Ordering::Relaxed);
    lab.publish_member("db-1", "state: running, role: replica");
    lab.await_state("db", "StorageHealthy", "True EnoughSpace");

    lab.publish_member("db-0", "state: crashed, role: primary");
    await_words(
        &lab,
        "db",
        "StorageHealthy",
        "Unknown NotChecked",
        "no primary",
    );
    becomes(|| lab.server.gauge("database_checked", "db"), Some(0));
}
