//! Runs the user's kustomize and Helm, within limits.

use std::fs::File;
use std::io::{self, ErrorKind, Read, Seek};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use super::tree::Obstacle;
use crate::document::yaml::decoded;
use crate::text::printable;

#[derive(Clone, Copy)]
pub struct Limits {
    /// For one run of a tool.
    pub time: Duration,
    pub bytes: u64,
    /// For all runs.
    pub deadline: Instant,
}

impl Limits {
    pub fn from_now() -> Self {
        Self {
            time: Duration::from_secs(30),
            bytes: 32 << 20,
            deadline: Instant::now() + Duration::from_secs(600),
        }
    }

    /// What the first of `commands` that is installed prints.
    pub fn run(&self, commands: Vec<Command>) -> Result<String, Obstacle> {
        let name = |it: &Command| it.get_program().to_string_lossy().into_owned();
        let missing = Vec::from_iter(commands.iter().map(name)).join(" or ");
        for command in commands {
            let name = name(&command);
            match self.run_one(command) {
                Ok(outcome) => return outcome.map_err(|cause| format!("{name} {cause}")),
                Err(error) if error.kind() == ErrorKind::NotFound => {}
                Err(error) => return Err(format!("{name} cannot be run: {error}")),
            }
        }
        Err(format!("there is no {missing} on PATH"))
    }

    fn run_one(&self, mut command: Command) -> io::Result<Result<String, String>> {
        let deadline = self.deadline.min(Instant::now() + self.time);
        // Unlike a pipe, a file needs no reader, and nothing that the tool leaves behind holds it.
        let files = [tempfile::tempfile()?, tempfile::tempfile()?];
        // Should a reference have escaped the walk, Git refuses it, and no cluster can be asked.
        command
            .env("GIT_ALLOW_PROTOCOL", "none")
            .env("KUBECONFIG", "/dev/null");
        command
            .stdin(Stdio::null())
            .stdout(files[0].try_clone()?)
            .stderr(files[1].try_clone()?);
        let mut child = command.spawn()?;
        let excess = self.watch(&mut child, &files, deadline);
        child.kill()?;
        let has_succeeded = child.wait()?.success();
        if let Some(excess) = excess? {
            return Ok(Err(excess));
        }
        let mut file = &files[usize::from(!has_succeeded)];
        file.rewind()?;
        let text = io::read_to_string(decoded(file.take(self.bytes)))?;
        Ok(if has_succeeded {
            Ok(text)
        } else {
            Err(format!("failed: {}", gist(&text)))
        })
    }

    /// Waits for the end of the child, or says which limit it has passed.
    fn watch(
        &self,
        child: &mut Child,
        files: &[File; 2],
        end: Instant,
    ) -> io::Result<Option<String>> {
        loop {
            let has_ended = child.try_wait()?.is_some();
            if files[0].metadata()?.len() + files[1].metadata()?.len() > self.bytes {
                return Ok(Some(format!("printed more than {} MiB", self.bytes >> 20)));
            } else if has_ended {
                return Ok(None);
            } else if Instant::now() > end {
                return Ok(Some("did not finish within the time limit".to_owned()));
            }
            std::thread::sleep(Duration::from_millis(2));
        }
    }
}

/// The start of a complaint. Further on, the tools quote what they were reading, be it a Secret.
fn gist(complaint: &str) -> String {
    let is_error = |line: &&str| line.to_lowercase().starts_with("error");
    let line = complaint.lines().find(is_error).unwrap_or_default();
    let own_words = line.split(['{', '[', '`', '"']).next().unwrap_or_default();
    // Behind the place stands what the template's author has put together.
    let own_words = own_words.split_inclusive("):").next().unwrap_or_default();
    let own_words = own_words.get("error:".len()..).unwrap_or_default();
    printable(own_words.trim_matches([' ', ':']), 1000) + "; run it to see more"
}

#[cfg(test)]
mod tests {
    use super::*;

    fn run(script: &str, limits: Limits) -> Result<String, Obstacle> {
        let mut command = Command::new("sh");
        command.args(["-c", script]);
        limits.run(vec![Command::new("pgwarden-no-such-tool"), command])
    }

    #[test]
    fn a_tool_is_stopped_at_either_limit() {
        let limits = Limits::from_now();
        assert_eq!(run("echo a", limits).unwrap(), "a\n");
        let endless = run(
            "exec yes",
            Limits {
                bytes: 1 << 20,
                ..limits
            },
        );
        assert_eq!(endless.unwrap_err(), "sh printed more than 1 MiB");
        let stuck = run(
            "exec sleep 600",
            Limits {
                time: Duration::ZERO,
                ..limits
            },
        );
        assert_eq!(
            stuck.unwrap_err(),
            "sh did not finish within the time limit"
        );
    }

    #[test]
    fn a_complaint_is_cut_before_what_it_quotes() {
        for complaint in [
            "# Warning: old\nError: no name in object {Secret swordfish}",
            "Error: cannot unmarshal !!str `swordfish`",
            "Error: execution error at (db/templates/a.yaml:3:4): swordfish is too short",
            "error: trouble with config\nswordfish",
        ] {
            let gist = gist(complaint);
            assert!(gist.len() > 35 && !gist.contains("swordfish"), "{gist}");
        }
    }
}
