//! CSV and TSV. Each row becomes a JSON object of its cells, exactly as they are.

use super::header::{self, Header};
use super::lines::END_OF_FILE;
use super::{MAX_ROW_LEN, Row, TOO_LONG, Text, unreadable};
use csv::ByteRecord;
use shredlog::BadRow;
use std::collections::VecDeque;
use std::io::{self, Read};

const BAD_QUOTES: &str = "a quotation mark is not closed, or text follows it within its cell; \
                          if they are plain text here, say --no-quotes";

const SWALLOWED_ROW: &str = "a quoted cell holds what looks like further rows; say --no-quotes if the \
                             quotation marks are plain text, and --quotes if they are not";

pub(super) struct Table {
    reader: csv::Reader<Kept>,
    header: Header,
    titles: Option<Vec<Option<String>>>,
    cells: ByteRecord,
    line: u64,
    /// The last row's text ended with CR, so an LF that follows ends no further line.
    is_after_return: bool,
    is_done: bool,
}

/// Keeps the text that the parser has taken. That bounds a row, numbers its line whatever the line
/// ending, and shows the stray quotation marks that the parser passes over in silence.
struct Kept {
    text: Text,
    unclaimed: VecDeque<u8>,
    claimed: u64,
}

impl Read for Kept {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.unclaimed.len() > MAX_ROW_LEN {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        self.text.read(buffer).inspect(|len| self.unclaimed.extend(&buffer[..*len]))
    }
}

impl Table {
    pub(super) fn new(text: Text, header: Header) -> Self {
        let kept = Kept { text, unclaimed: VecDeque::new(), claimed: 0 };
        let reader = header::reader(header.delimiter, header.has_quotes).from_reader(kept);
        let (titles, cells) = (None, ByteRecord::new());
        Self { reader, header, titles, cells, line: 1, is_after_return: false, is_done: false }
    }

    fn count_lines(&mut self, text: &[u8]) {
        for &byte in text {
            self.line += u64::from(byte == b'\r' || (byte == b'\n' && !self.is_after_return));
            self.is_after_return = byte == b'\r';
        }
    }

    /// Reads the next row of data into `cells`, and gives its line.
    fn advance(&mut self) -> Result<Option<u64>, BadRow> {
        loop {
            match self.reader.read_byte_record(&mut self.cells) {
                Ok(true) => {}
                Ok(false) => return Ok(None),
                Err(_) if self.reader.get_ref().unclaimed.len() > MAX_ROW_LEN => {
                    return Err(BadRow::at(self.line, format!("{TOO_LONG}, or {BAD_QUOTES}")));
                }
                Err(error) => return Err(unreadable(error)),
            }
            let (end, kept) = (self.reader.position().byte(), self.reader.get_mut());
            let start = std::mem::replace(&mut kept.claimed, end);
            let text: Vec<u8> = kept.unclaimed.drain(..(end - start) as usize).collect();
            let (endings, text) =
                text.split_at(text.iter().take_while(|it| b"\r\n".contains(it)).count());
            self.count_lines(endings);
            let line = self.line;
            self.count_lines(text);
            if start < self.header.offset {
                continue;
            }
            if self.header.has_quotes && text.contains(&b'"') && !is_spelt_by(&self.cells, text) {
                return Err(BadRow::at(line, BAD_QUOTES));
            }
            if self.header.doubts_quotes && self.holds_a_row() {
                return Err(BadRow::at(line, SWALLOWED_ROW));
            }
            // Files that were joined repeat their header.
            let titles = self.titles.get_or_insert_with(|| self.cells.iter().map(title).collect());
            let is_title = |cell| title(cell).is_none_or(|it| titles.contains(&Some(it)));
            if matches!(self.cells.as_slice().trim_ascii(), [] | [END_OF_FILE]) {
                continue;
            } else if !self.cells.iter().all(is_title) {
                return Ok(Some(line));
            }
            let again: Vec<_> = self.cells.iter().map(title).collect();
            match again == *titles {
                true => {}
                false if titles.iter().all(|it| again.contains(it)) => {
                    return Err(BadRow::at(
                        line,
                        "it is a header in another order; import each part alone",
                    ));
                }
                false => return Ok(Some(line)),
            }
        }
    }

    /// Whether a quoted cell has a further line with as many cells as the header.
    fn holds_a_row(&self) -> bool {
        let mut lines =
            self.cells.iter().flat_map(|cell| cell.split(|&byte| byte == b'\n').skip(1));
        let cells_in = |line: &[u8]| line.split(|&byte| byte == self.header.delimiter).count();
        lines.any(|line| cells_in(line) >= self.header.columns.len().max(2))
    }

    fn to_json(&self) -> Result<Vec<u8>, String> {
        let (cells, columns) = (&self.cells, &self.header.columns);
        let titled = columns.iter().rposition(|column| !column.is_untitled).map_or(0, |at| at + 1);
        if cells.len() < titled || cells.iter().skip(columns.len()).any(|cell| !cell.is_empty()) {
            return Err(format!("it has {} cells, and the header has {titled}", cells.len()));
        }
        let mut json = Vec::with_capacity(2 * cells.as_slice().len() + 16 * columns.len());
        for (column, cell) in columns.iter().zip(cells) {
            let not_utf8 = "it is not UTF-8; say what it is, as in --encoding windows-1252";
            let cell = str::from_utf8(cell).map_err(|_| not_utf8)?;
            // Files that were joined keep each one's byte order mark.
            let cell = cell.strip_prefix('\u{feff}').filter(|_| json.is_empty()).unwrap_or(cell);
            if column.names_scopes && is_rounded_number(cell) {
                return Err(format!(
                    "a spreadsheet rounded the number in {:?}, so it may name several people; \
                     export that column as text",
                    column.key
                ));
            }
            if !(column.is_untitled && cell.is_empty()) {
                for (before, text) in
                    [(if json.is_empty() { b'{' } else { b',' }, &*column.key), (b':', cell)]
                {
                    json.push(before);
                    serde_json::to_writer(&mut json, text).expect("memory takes any text");
                }
            }
        }
        json.push(b'}');
        Ok(json)
    }
}

impl Iterator for Table {
    type Item = Result<Row, BadRow>;

    fn next(&mut self) -> Option<Self::Item> {
        let line = (!self.is_done).then(|| self.advance())?.transpose()?;
        self.is_done = line.is_err();
        Some(line.and_then(|line| match self.to_json() {
            Ok(json) => Ok(Row { line, json }),
            Err(cause) => Err(BadRow::at(line, cause)),
        }))
    }
}

fn title(cell: &[u8]) -> Option<String> {
    header::fold_title(&String::from_utf8_lossy(cell))
}

/// Whether writing `cells` again, each quoted if it was, gives `text`.
fn is_spelt_by(cells: &ByteRecord, mut text: &[u8]) -> bool {
    cells.iter().all(|cell| {
        let mut spelt = cell.to_vec();
        if text.starts_with(b"\"") {
            let parts: Vec<&[u8]> = cell.split(|&byte| byte == b'"').collect();
            spelt = [b"\"", &parts.join(&b"\"\""[..])[..], b"\""].concat();
        }
        let rest = text.strip_prefix(&spelt[..]);
        text = rest.and_then(|rest| rest.get(1..)).unwrap_or_default();
        rest.is_some()
    })
}

/// As in `1.23457E+11`.
fn is_rounded_number(cell: &str) -> bool {
    let is_digits = |text: &str| !text.is_empty() && text.bytes().all(|it| it.is_ascii_digit());
    cell.trim().split_once("E+").is_some_and(|(mantissa, exponent)| {
        is_digits(exponent) && mantissa.splitn(2, ['.', ',']).all(is_digits)
    })
}
