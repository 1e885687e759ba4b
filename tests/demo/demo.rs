//! What `scripts/demo` runs.

#[path = "../support/mod.rs"]
mod support;

mod steps;

use std::sync::atomic::Ordering;

use steps::step;
use support::{RUNTIME, STOP_WAITING};

fn main() {
    let keep = match &std::env::args().skip(1).collect::<Vec<_>>()[..] {
        [] => false,
        [flag] if flag == "--keep" => true,
        _ => {
            eprintln!("usage: scripts/demo [--keep]");
            std::process::exit(2);
        }
    };
    // Ctrl-C also reaches the programs that were started. This process lives on, to clean up after
    // them.
    for kind in [
        tokio::signal::unix::SignalKind::interrupt(),
        tokio::signal::unix::SignalKind::terminate(),
    ] {
        let mut signals = RUNTIME.block_on(async { tokio::signal::unix::signal(kind).unwrap() });
        RUNTIME.spawn(async move {
            signals.recv().await;
            STOP_WAITING.store(true, Ordering::Relaxed);
        });
    }

    let lab = steps::show_all();
    if keep {
        step("It stays up until Ctrl-C. To follow docs/tutorial.md, run this in another terminal:");
        println!("{}", steps::export_line(&lab));
        while !STOP_WAITING.load(Ordering::Relaxed) {
            std::thread::sleep(std::time::Duration::from_millis(200));
        }
    }
    step("Cleaning up");
}
