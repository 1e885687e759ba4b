//! A place in a file, and an error at one.

/// Line and column, both from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Position {
    pub line: usize,
    pub column: usize,
}

#[derive(Debug, thiserror::Error)]
#[error("{}:{}: {cause}", position.line, position.column)]
pub struct ReadError {
    pub position: Position,
    pub cause: String,
}

pub fn fault<T>(position: Position, cause: impl Into<String>) -> Result<T, ReadError> {
    Err(ReadError {
        position,
        cause: cause.into(),
    })
}

/// The position behind `text`, if that begins at `origin`.
pub fn position_after(text: &str, origin: Position) -> Position {
    match text.rsplit_once('\n') {
        Some((_, last)) => Position {
            line: origin.line + text.matches('\n').count(),
            column: 1 + last.chars().count(),
        },
        None => Position {
            column: origin.column + text.chars().count(),
            ..origin
        },
    }
}
