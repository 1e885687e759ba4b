//! Cells, colours and columns, which the commands share.

use std::fmt::Display;
use std::io::Write;

use anstyle::{AnsiColor, Style};
use anyhow::Result;
use bytesize::ByteSize;
use jiff::Timestamp;
use tabwriter::TabWriter;

use crate::text::printable;

pub const PLAIN: Style = Style::new();
pub const HEADING: Style = Style::new().bold();
pub const FAINT: Style = Style::new().dimmed();
pub const GOOD: Style = AnsiColor::Green.on_default();
pub const DOUBTFUL: Style = AnsiColor::Yellow.on_default();
pub const BAD: Style = AnsiColor::Red.on_default().bold();
pub const COMMAND: Style = AnsiColor::Cyan.on_default();

/// Text that is safe for a terminal, in a style. All that is shown passes through here.
pub struct Cell(String);

impl Display for Cell {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

pub fn cell(style: Style, text: impl Display) -> Cell {
    let text = printable(&text.to_string(), 1000);
    Cell(match text.is_empty() {
        true => text,
        false => format!("{style}{text}{style:#}"),
    })
}

/// A dash for what is not known.
pub fn known(value: Option<impl Display>) -> Cell {
    value.map_or_else(|| cell(FAINT, "-"), |value| cell(PLAIN, value))
}

pub fn bytes(amount: Option<u64>) -> Cell {
    known(amount.map(ByteSize))
}

/// The rows in aligned columns, each line after `indent`.
pub fn columns(indent: &str, rows: impl IntoIterator<Item = Vec<Cell>>) -> Result<String> {
    let mut writer = TabWriter::new(Vec::new()).ansi(true).minwidth(0).padding(2);
    for row in rows {
        let cells: Vec<String> = row.into_iter().map(|Cell(text)| text).collect();
        writeln!(writer, "{indent}{}", cells.join("\t"))?;
    }
    let text = String::from_utf8(writer.into_inner()?)?;
    Ok(text
        .lines()
        .flat_map(|line| [line.trim_end(), "\n"])
        .collect())
}

/// As kubectl gives it, such as `90s` or `5h`.
pub fn age(time: Timestamp, now: Timestamp) -> String {
    match now.duration_since(time).as_secs().max(0) {
        seconds @ ..120 => format!("{seconds}s"),
        seconds @ ..7200 => format!("{}m", seconds / 60),
        seconds @ ..172_800 => format!("{}h", seconds / 3600),
        seconds => format!("{}d", seconds / 86_400),
    }
}
