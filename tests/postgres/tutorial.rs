//! Runs the demo, and then every command of docs/tutorial.md.

use std::fs;

use regex::Regex;

use crate::demo;
use crate::support::in_repository;
use crate::support::process::{isolated, run};

/// The language and the content of each fenced block.
fn blocks(page: &str) -> Vec<(&str, &str)> {
    let fenced = page.split("```").skip(1).step_by(2);
    fenced.map(|it| it.split_once('\n').unwrap()).collect()
}

/// Matches the output that the page shows, in which `…` stands for anything, and spacing is free.
fn pattern(shown: &str) -> Regex {
    let words = |part: &str| {
        let escaped: Vec<String> = part.split_whitespace().map(regex::escape).collect();
        escaped.join(r"\s+")
    };
    let parts: Vec<String> = shown.split('…').map(words).collect();
    Regex::new(&format!(r"(?s)^\s*{}\s*$", parts.join(".*"))).unwrap()
}

#[test]
fn each_command_of_the_tutorial_prints_what_the_page_shows() {
    let page = fs::read_to_string(in_repository("docs/tutorial.md")).unwrap();
    let blocks = blocks(&page);
    let (start, steps) = blocks.split_first().unwrap();
    assert_eq!(*start, ("sh", "scripts/demo --keep\n"));
    assert!(steps.len() > 10);

    let lab = demo::show_all();
    for step in steps.chunks(2) {
        let [("sh", commands), ("text", shown)] = step else {
            panic!("this is not a command with its output: {step:?}");
        };
        let script = format!("exec 2>&1\n{}\n{commands}", demo::export_line(&lab));
        let mut shell = isolated("bash", lab.path());
        shell.args(["-e", "-o", "pipefail", "-c", &script]);
        let outcome = run(shell.current_dir(in_repository("")), "");
        let printed = &outcome.stdout;
        assert!(
            pattern(shown).is_match(printed),
            "{commands}printed:\n{printed}"
        );
        let expected = i32::from(commands.contains("# exits 1"));
        assert_eq!(outcome.code, Some(expected), "{commands}");
    }
}
