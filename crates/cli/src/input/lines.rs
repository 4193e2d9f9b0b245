//! JSON Lines. Each line is kept byte for byte, less its ending.

use super::{Row, TOO_LONG, Text, unreadable};
use shredlog::{BadRow, Draft};
use std::io::{self, BufRead};

/// Files that were joined keep each one's byte order mark.
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();
/// Some Windows programs end a file with this.
pub(super) const END_OF_FILE: u8 = 0x1a;

pub(super) struct Lines {
    text: Option<Text>,
    line: u64,
}

impl Lines {
    pub(super) fn new(text: Text) -> Self {
        Self { text: Some(text), line: 0 }
    }
}

/// The next line, which ends with LF, CRLF or CR. Of one that is too long, only enough to show that.
fn read_line(text: &mut Text) -> io::Result<Option<Vec<u8>>> {
    let mut line = Vec::new();
    loop {
        let buffer = text.fill_buf()?;
        if buffer.is_empty() {
            return Ok(Some(line).filter(|line| !line.is_empty()));
        }
        let end = memchr::memchr2(b'\n', b'\r', buffer);
        let (len, ending) = (end.unwrap_or(buffer.len()), end.map(|at| buffer[at]));
        if line.len() <= Draft::MAX_LEN + BYTE_ORDER_MARK.len() {
            line.extend_from_slice(&buffer[..len]);
        }
        text.consume(len + usize::from(ending.is_some()));
        if ending == Some(b'\r') && text.fill_buf()?.starts_with(b"\n") {
            text.consume(1);
        }
        if ending.is_some() {
            return Ok(Some(line));
        }
    }
}

impl Iterator for Lines {
    type Item = Result<Row, BadRow>;

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            self.line += 1;
            let mut json = match read_line(self.text.as_mut()?).transpose()? {
                Ok(json) => json,
                Err(error) => return self.text.take().map(|_| Err(unreadable(error))),
            };
            if json.starts_with(BYTE_ORDER_MARK) {
                json.drain(..BYTE_ORDER_MARK.len());
            }
            let cause = match json.trim_ascii() {
                _ if json.len() > Draft::MAX_LEN => TOO_LONG,
                [] | [END_OF_FILE] => continue,
                b"{" => "an object spans several lines; put each on one line, or all in an array",
                _ => return Some(Ok(Row { line: self.line, json })),
            };
            return Some(Err(BadRow::at(self.line, cause)));
        }
    }
}
