//! Results to standard output, and notes and questions to standard error.

use crate::{Failure, Result};
use indicatif::{ProgressBar, ProgressStyle};
use serde::Serialize;
use std::fmt::Display;
use std::io::{self, BufWriter, ErrorKind, IsTerminal, Stdout, Write};

pub(crate) struct Output {
    pub(crate) is_json: bool,
    pub(crate) is_terminal: bool,
    stdout: BufWriter<Stdout>,
    is_closed: bool,
}

/// A table that is written a page at a time. Its columns widen as they need to.
pub(crate) struct Table<const N: usize> {
    heading: Option<[String; N]>,
    widths: [usize; N],
}

impl<const N: usize> Table<N> {
    pub(crate) fn new(heading: [&str; N]) -> Self {
        Self { heading: Some(heading.map(String::from)), widths: [0; N] }
    }
}

impl Output {
    pub(crate) fn new(is_json: bool) -> Self {
        let (is_terminal, stdout) = (io::stdout().is_terminal(), io::stdout());
        Self {
            is_json,
            is_terminal,
            stdout: BufWriter::with_capacity(1 << 18, stdout),
            is_closed: false,
        }
    }

    /// Writes a line of data as it is.
    pub(crate) fn line(&mut self, bytes: &[u8]) -> Result<()> {
        let written = self.stdout.write_all(bytes).and_then(|()| self.stdout.write_all(b"\n"));
        self.check(written)
    }

    /// Writes bytes as they are, or escaped on a terminal. It ends the command if nobody reads them.
    pub(crate) fn raw(&mut self, bytes: &[u8]) -> Result<()> {
        let shown = self.is_terminal.then(|| escape_lines(&String::from_utf8_lossy(bytes)));
        let written = self.stdout.write_all(shown.as_ref().map_or(bytes, String::as_bytes));
        self.check(written).and(self.check_is_read())
    }

    /// Writes one result: as JSON for scripts, or as text for people.
    pub(crate) fn result(&mut self, json: &impl Serialize, text: impl Display) -> Result<()> {
        match self.is_json {
            true => self.line(&serde_json::to_vec(json).expect("a result is plain data")),
            false => self.line(escape_lines(&text.to_string()).as_bytes()),
        }
    }

    /// Writes the next items of a list: as JSON Lines, or as rows of `table`.
    pub(crate) fn list<T, J: Serialize, const N: usize>(
        &mut self,
        table: &mut Table<N>,
        items: &[T],
        json: impl Fn(&T) -> J,
        cells: impl Fn(&T) -> [String; N],
    ) -> Result<()> {
        if self.is_json || items.is_empty() {
            return items.iter().try_for_each(|item| self.result(&json(item), ""));
        }
        let rows = items.iter().map(|item| cells(item).map(|cell| escape(&cell)));
        let rows: Vec<_> = table.heading.take().into_iter().chain(rows).collect();
        for (column, cell) in rows.iter().flat_map(|row| row.iter().enumerate()) {
            table.widths[column] = table.widths[column].max(cell.chars().count());
        }
        rows.iter().try_for_each(|row| {
            let cells =
                row.iter().zip(table.widths).map(|(cell, width)| format!("{cell:width$}  "));
            self.line(cells.collect::<String>().trim_end().as_bytes())
        })
    }

    pub(crate) fn flush(&mut self) -> Result<()> {
        let flushed = self.stdout.flush();
        self.check(flushed)
    }

    /// Ends a long listing early once nobody reads it. Other commands go on, so that their exit code
    /// still says how the work went.
    pub(crate) fn check_is_read(&self) -> Result<()> {
        if self.is_closed { Err(Failure::PipeClosed) } else { Ok(()) }
    }

    fn check(&mut self, written: io::Result<()>) -> Result<()> {
        match written {
            Err(error) if error.kind() == ErrorKind::BrokenPipe => self.is_closed = true,
            written => written.map_err(|it| Failure::unexpected("cannot write the output", it))?,
        }
        Ok(())
    }
}

/// Keeps users' text from steering a terminal, or from passing for another line.
pub(crate) fn escape(text: &str) -> String {
    let reorders = |c| matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let escape = |c: char| match c.is_control() || reorders(c) {
        true => c.escape_default().to_string(),
        false => c.to_string(),
    };
    text.chars().map(escape).collect()
}

fn escape_lines(text: &str) -> String {
    text.split('\n').map(escape).collect::<Vec<_>>().join("\n")
}

/// "1 record", "1,215 records".
pub(crate) fn count(number: u64, noun: &str) -> String {
    format!("{} {noun}{}", indicatif::HumanCount(number), if number == 1 { "" } else { "s" })
}

pub(crate) fn note(text: impl Display) {
    _ = writeln!(io::stderr(), "{}", escape_lines(&text.to_string()));
}

/// The answer to `question`, or `None` if there is no terminal to ask on.
pub(crate) fn ask(question: &str) -> Option<String> {
    if !(io::stdin().is_terminal() && io::stderr().is_terminal()) {
        return None;
    }
    _ = write!(io::stderr(), "{} ", escape_lines(question));
    Some(io::stdin().lines().next()?.ok()?.trim().to_owned())
}

/// A bar on standard error, which draws only on a terminal.
pub(crate) fn progress_bar(template: &str) -> ProgressBar {
    let style = ProgressStyle::with_template(template).expect("the template is a constant");
    ProgressBar::no_length().with_style(style).with_finish(indicatif::ProgressFinish::AndClear)
}
