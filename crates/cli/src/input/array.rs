//! A JSON array, one element at a time.

use super::lines::END_OF_FILE;
use super::{MAX_ROW_LEN, Row, TOO_LONG, Text, unreadable};
use shredlog::BadRow;
use std::io::{self, BufRead, Read};

pub(super) struct Elements {
    text: Counted,
    /// What must come before the next element. `None` at the end.
    expected: Option<u8>,
}

/// Counts lines, and keeps the bytes of the element that is being read.
struct Counted {
    text: Text,
    line: u64,
    previous: u8,
    element: Vec<u8>,
}

impl Counted {
    fn peek(&mut self) -> io::Result<Option<u8>> {
        Ok(self.text.fill_buf()?.first().copied())
    }

    fn pass(&mut self, byte: u8) {
        self.text.consume(1);
        self.line += u64::from(byte == b'\r' || (byte == b'\n' && self.previous != b'\r'));
        self.previous = byte;
    }

    /// The next byte that is not white space, which stays unread.
    fn next_token(&mut self) -> Result<Option<u8>, BadRow> {
        loop {
            match self.peek().map_err(unreadable)? {
                Some(byte) if byte.is_ascii_whitespace() => self.pass(byte),
                token => return Ok(token),
            }
        }
    }
}

impl Read for Counted {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let next = self.peek()?.filter(|_| self.element.len() < MAX_ROW_LEN);
        let (Some(byte), Some(slot)) = (next, buffer.first_mut()) else { return Ok(0) };
        self.pass(byte);
        self.element.push(byte);
        *slot = byte;
        Ok(1)
    }
}

impl Elements {
    pub(super) fn new(text: Text) -> Self {
        Self {
            text: Counted { text, line: 1, previous: 0, element: Vec::new() },
            expected: Some(b'['),
        }
    }

    fn element(&mut self, expected: u8) -> Result<Option<Row>, BadRow> {
        let text = &mut self.text;
        let mut token = text.next_token()?;
        if token == Some(expected) {
            text.pass(expected);
            token = text.next_token()?;
        } else if (token, expected) != (Some(b']'), b',') {
            let cause =
                format!("a JSON array needs a `{}` here, or is cut off", char::from(expected));
            return Err(BadRow::at(text.line, cause));
        }
        let line = text.line;
        match token {
            Some(b']') => {
                text.pass(b']');
                return match text.next_token()? {
                    None | Some(END_OF_FILE) => Ok(None),
                    _ => Err(BadRow::at(text.line, "more follows the array; try --format jsonl")),
                };
            }
            // These end by themselves, so the parser reads nothing past them.
            Some(b'{' | b'[' | b'"') => text.element.clear(),
            None => return Err(BadRow::at(line, "the array is cut off")),
            Some(_) => return Err(BadRow::at(line, "an element is not an object")),
        }
        let mut parser = serde_json::Deserializer::from_reader(&mut *text);
        match <serde::de::IgnoredAny as serde::Deserialize>::deserialize(&mut parser) {
            Ok(_) => Ok(Some(Row { line, json: compact(&text.element) })),
            Err(error) if error.is_io() => Err(unreadable(error)),
            Err(_) if text.element.len() >= MAX_ROW_LEN => Err(BadRow::at(line, TOO_LONG)),
            Err(error) if error.is_eof() => Err(BadRow::at(line, "the array is cut off")),
            Err(_) => Err(BadRow::at(text.line, "it is not valid JSON")),
        }
    }
}

impl Iterator for Elements {
    type Item = Result<Row, BadRow>;

    fn next(&mut self) -> Option<Self::Item> {
        let expected = self.expected.take()?;
        let row = self.element(expected).transpose()?;
        self.expected = row.is_ok().then_some(b',');
        Some(row)
    }
}

/// Drops the white space between tokens. Parsing and printing would respell numbers and escapes.
fn compact(json: &[u8]) -> Vec<u8> {
    let (mut is_in_string, mut is_escaped) = (false, false);
    let keep = |&byte: &u8| {
        is_in_string ^= byte == b'"' && !is_escaped;
        is_escaped = byte == b'\\' && !is_escaped;
        is_in_string || !byte.is_ascii_whitespace()
    };
    json.iter().copied().filter(keep).collect()
}
