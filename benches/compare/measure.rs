//! What the kernel has counted for a process, and how samples are summed up.

use std::fs;
use std::process::Command;

pub fn cpu_seconds(pid: u32) -> f64 {
    let threads = fs::read_dir(format!("/proc/{pid}/task")).unwrap().flatten();
    let nanoseconds = threads.filter_map(|thread| {
        fs::read_to_string(thread.path().join("schedstat"))
            .ok()?
            .split(' ')
            .next()?
            .parse::<f64>()
            .ok()
    });
    nanoseconds.sum::<f64>() / 1e9
}

/// `None` once the process has ended.
pub fn peak_megabytes(pid: u32) -> Option<f64> {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    Some(
        status
            .lines()
            .find_map(|line| line.strip_prefix("VmHWM:"))?
            .trim()
            .strip_suffix(" kB")?
            .parse::<f64>()
            .ok()?
            * 1024.0
            / 1e6,
    )
}

/// Binds this process, and those that it starts from now on, to `cores`.
pub fn use_cores(cores: &str) {
    bind(std::process::id(), cores);
}

/// The same for any process.
pub fn bind(pid: u32, cores: &str) {
    assert!(
        Command::new("taskset")
            .args(["-apc", cores, &pid.to_string()])
            .output()
            .unwrap()
            .status
            .success()
    );
}

pub fn quantile(samples: &[f64], share: f64) -> f64 {
    let mut sorted = samples.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted[((sorted.len() - 1) as f64 * share).round() as usize]
}

/// `median (least–most)`.
pub fn spread(samples: &[f64], decimals: usize) -> String {
    let [median, least, most] = [0.5, 0.0, 1.0].map(|share| quantile(samples, share));
    format!("{median:.decimals$} ({least:.decimals$}–{most:.decimals$})")
}

pub fn header(columns: &[&str]) {
    println!(
        "| {} |\n|{}",
        columns.join(" | "),
        "---|".repeat(columns.len())
    );
}
