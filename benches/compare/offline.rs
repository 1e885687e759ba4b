//! `pgwarden check` on many files.

use std::time::{Duration, Instant};

use tempfile::TempDir;

use crate::inputs;
use crate::measure::{cpu_seconds, header, peak_megabytes, spread};
use crate::support::process::{Process, pgwarden};

pub fn check() {
    header(&["files", "seconds", "cores in use", "peak MB"]);
    for count in [1_000, 10_000] {
        let home = TempDir::new().unwrap();
        let text = serde_saphyr::to_string(&inputs::ordinary("shop-db", 5)).unwrap();
        for index in 0..count {
            let folder = home.path().join(format!("team-{}", index / 100));
            std::fs::create_dir_all(&folder).unwrap();
            std::fs::write(folder.join(format!("{index}.yaml")), &text).unwrap();
        }
        let (mut seconds, mut cores, mut peaks) = (Vec::new(), Vec::new(), Vec::new());
        for _ in 0..5 {
            let (start, mut cpu, mut peak) = (Instant::now(), 0.0, 0.0);
            let mut process = Process::start(
                pgwarden(home.path()).arg("check").arg(home.path()),
                home.path().join("log"),
            );
            while process.exit_code().is_none() {
                (cpu, peak) = (
                    cpu_seconds(process.id()).max(cpu),
                    peak_megabytes(process.id()).unwrap_or(peak),
                );
                std::thread::sleep(Duration::from_millis(2));
            }
            seconds.push(start.elapsed().as_secs_f64());
            cores.push(cpu / start.elapsed().as_secs_f64());
            peaks.push(peak);
            assert!(process.log().ends_with(&format!(
                "checked {count} manifests: 0 errors, 0 warnings\n"
            )));
        }
        println!(
            "| {count} | {} | {} | {} |",
            spread(&seconds, 2),
            spread(&cores, 1),
            spread(&peaks, 1)
        );
    }
}
