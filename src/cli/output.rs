//! Writes to the terminal. Unlike `println!`, nothing here panics when the reader has gone.

use std::io::Write;

use anyhow::Result;

use crate::text::printable;

pub fn complain(error: &anyhow::Error) {
    let lines: Vec<String> = format!("{error:#}")
        .lines()
        .map(|line| printable(line, 2000))
        .collect();
    let _ = writeln!(std::io::stderr(), "error: {}", lines.join("\n"));
}

/// Says something about a result, apart from it.
pub fn remark(line: &str) {
    let _ = writeln!(std::io::stderr(), "{}", printable(line, 2000));
}

/// Writes a line of progress. The work goes on even if that fails.
pub fn say(line: &str) {
    let _ = writeln!(std::io::stdout(), "{}", printable(line, 4000));
}

/// Writes a command's result. It is no error if the reader has seen enough, as `head` does.
pub fn emit(text: &str) -> Result<()> {
    write_result(std::io::stdout(), text)
}

/// `emit` for text with colours, which only a terminal gets.
pub fn emit_styled(text: &str) -> Result<()> {
    write_result(anstream::stdout(), text)
}

fn write_result(mut output: impl Write, text: &str) -> Result<()> {
    match output.write_all(text.as_bytes()) {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => {
            Err(anyhow::Error::from(error).context("cannot write the output"))
        }
        _ => Ok(()),
    }
}
