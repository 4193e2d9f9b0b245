//! Input files as people save them, read as JSON rows with line numbers.

mod array;
mod header;
mod lines;
pub(crate) mod list;
mod rereadable;
mod table;
mod time;

pub(crate) use header::Columns;
pub(crate) use time::{TimeFlags, parse_date};

use crate::{Failure, Result};
use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::DecodeReaderBytesBuilder;
use rereadable::Rereadable;
use shredlog::{BadRow, Draft, PublicKey, json};
use std::borrow::Cow;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

/// How much of a file's start is looked at to tell its format and find its header.
const SAMPLE_LEN: u64 = 1 << 20;
/// The most text that one row may take in its file. Its JSON must still fit a record.
const MAX_ROW_LEN: usize = 8 * Draft::MAX_LEN;
const TOO_LONG: &str = "it is over the limit of 1 MiB for a record";

pub(crate) struct Row {
    pub(crate) line: u64,
    pub(crate) json: Vec<u8>,
}

/// Why a row is bad.
pub(crate) type Cause = Box<dyn std::error::Error>;

/// The text at `path`, unless it is absent, null or blank.
pub(crate) fn filled<'a>(
    document: &'a json::Document<'_>,
    path: &json::Path,
) -> std::result::Result<Option<Cow<'a, str>>, Cause> {
    Ok(document.text(path)?.filter(|text| !text.trim().is_empty()))
}

/// The text at `path`, which the row must have as its `what`.
pub(crate) fn required<'a>(
    document: &'a json::Document<'_>,
    path: &json::Path,
    what: &str,
) -> std::result::Result<Cow<'a, str>, Cause> {
    let absent = || format!("it has no {what}: {path} is absent, null or empty").into();
    filled(document, path)?.ok_or_else(absent)
}

pub(crate) type Rows = Box<dyn Iterator<Item = std::result::Result<Row, BadRow>>>;
type Text = Box<dyn BufRead>;

/// The flags that settle what a file leaves open.
#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Reading the file")]
pub(crate) struct FileFlags {
    /// The format [default: told from the file]
    #[arg(long)]
    format: Option<Format>,
    /// The encoding of a file with no byte order mark, such as windows-1252 [default: utf-8]
    #[arg(long, value_parser = encoding)]
    encoding: Option<&'static Encoding>,
    /// The character between a table's cells [default: told from the header]
    #[arg(long, value_name = "CHAR", value_parser = delimiter)]
    delimiter: Option<u8>,
    /// Take quotation marks in a table as plain text
    #[arg(long)]
    no_quotes: bool,
    /// Take them as quoting, also around what looks like further rows
    #[arg(long, conflicts_with = "no_quotes")]
    quotes: bool,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    /// One JSON value a line
    #[value(alias = "ndjson")]
    Jsonl,
    /// One JSON array
    Json,
    /// A table, by default with commas, semicolons, tabs or bars between its cells
    Csv,
    /// A table with tabs between its cells
    Tsv,
}

fn encoding(label: &str) -> std::result::Result<&'static Encoding, &'static str> {
    let known = Encoding::for_label_no_replacement(label.as_bytes());
    known.ok_or("no such encoding; try utf-8, utf-16le, windows-1252 or shift_jis")
}

fn delimiter(text: &str) -> std::result::Result<u8, &'static str> {
    match text.as_bytes() {
        b"tab" | br"\t" => Ok(b'\t'),
        [byte] if !b"\"\r\n".contains(byte) => Ok(*byte),
        _ => Err("give one ASCII character, or `tab`"),
    }
}

/// A file whose format is settled, and which can be read any number of times.
pub(crate) struct Source {
    content: Rereadable,
    encoding: Option<&'static Encoding>,
    layout: Layout,
}

enum Layout {
    Lines,
    Array,
    Table(header::Header),
}

impl Source {
    pub(crate) fn open(path: &Path, flags: FileFlags, columns: Columns) -> Result<Self> {
        let content = Rereadable::open(path).map_err(Failure::file(path))?;
        let sample = |from: &mut dyn Read| {
            let mut sample = Vec::new();
            from.take(SAMPLE_LEN)
                .read_to_end(&mut sample)
                .map(|_| sample)
                .map_err(Failure::file(path))
        };
        let marked = Encoding::for_bom(&sample(&mut content.reader().take(3))?);
        let encoding = marked.map(|(encoding, _)| encoding).or(flags.encoding);
        let mut source =
            Self { content, encoding: encoding.filter(|it| *it != UTF_8), layout: Layout::Lines };
        let sample = sample(&mut source.text())?;
        check_is_text(&sample)?;

        let extension = path.extension().map(|it| it.to_ascii_lowercase());
        let is_named =
            |names: &[&str]| names.iter().any(|it| extension.as_deref() == Some(it.as_ref()));
        let format = flags.format.unwrap_or(match sample.trim_ascii_start().first() {
            None => Format::Jsonl,
            _ if is_named(&["csv", "tsv"]) || flags.delimiter.is_some() => Format::Csv,
            Some(b'[') => Format::Json,
            Some(b'{') => Format::Jsonl,
            _ if is_named(&["json", "jsonl", "ndjson"]) || columns.scope.is_none() => Format::Jsonl,
            _ => Format::Csv,
        });
        source.layout = match format {
            Format::Jsonl => Layout::Lines,
            Format::Json => Layout::Array,
            Format::Csv | Format::Tsv => {
                let delimiter = flags.delimiter.or((format == Format::Tsv).then_some(b'\t'));
                let quotes = (flags.quotes || flags.no_quotes).then_some(flags.quotes);
                Layout::Table(header::find(&sample, delimiter, quotes, &columns)?)
            }
        };
        Ok(source)
    }

    /// The rows, from the start. A fault that hides where the next row begins ends them.
    pub(crate) fn rows(&self) -> Rows {
        let rows: Rows = match &self.layout {
            Layout::Lines => Box::new(lines::Lines::new(self.text())),
            Layout::Array => Box::new(array::Elements::new(self.text())),
            Layout::Table(header) => Box::new(table::Table::new(self.text(), header.clone())),
        };
        let encoding = self.encoding;
        Box::new(rows.map(move |row| row.and_then(|row| check_encoding(row, encoding))))
    }

    fn text(&self) -> Text {
        let mut decoder = DecodeReaderBytesBuilder::new();
        decoder.encoding(self.encoding).utf8_passthru(true).strip_bom(true);
        Box::new(BufReader::with_capacity(1 << 16, decoder.build(self.content.reader())))
    }
}

fn check_is_text(sample: &[u8]) -> Result<()> {
    Err(Failure::usage(match sample {
        [b'P', b'K', 3, 4, ..] | [0xd0, 0xcf, 0x11, 0xe0, ..] => {
            "the file is a spreadsheet or an archive; save it as CSV, or unpack it"
        }
        [0x1f, 0x8b, ..] => "the file is compressed; unpack it, or pipe it through gunzip",
        // One NUL is a stray character, which is kept as any other.
        _ if sample.iter().take(64).filter(|&&byte| byte == 0).count() > 4 => {
            "the file is not UTF-8 text; if it is UTF-16, say --encoding utf-16le or utf-16be"
        }
        _ => return Ok(()),
    }))
}

/// A decoder marks what it cannot decode and goes on, which would store other text than the file's.
fn check_encoding(
    row: Row,
    decoded_from: Option<&'static Encoding>,
) -> std::result::Result<Row, BadRow> {
    let cause = match (str::from_utf8(&row.json), decoded_from) {
        (Err(_), _) => "it is not UTF-8; say what it is, as in --encoding windows-1252".to_owned(),
        (Ok(text), Some(encoding)) if text.contains(char::REPLACEMENT_CHARACTER) => {
            format!("it is not valid {}; check --encoding", encoding.name())
        }
        _ => return Ok(row),
    };
    Err(BadRow::at(row.line, cause))
}

fn unreadable(error: impl std::fmt::Display) -> BadRow {
    BadRow::anywhere(format!("the file cannot be read: {error}"))
}

/// All the text of a small file, or of standard input for `-`.
pub(crate) fn read_text(path: &Path) -> Result<String> {
    const MAX_LEN: u64 = 64 << 20;
    let (content, mut text) = (Rereadable::open(path).map_err(Failure::file(path))?, String::new());
    let mut decoder = DecodeReaderBytesBuilder::new().strip_bom(true).build(content.reader());
    (&mut decoder).take(MAX_LEN + 1).read_to_string(&mut text).map_err(Failure::file(path))?;
    match text.len() as u64 {
        ..=MAX_LEN => Ok(text),
        _ => Err(Failure::usage(format!("{} is over the limit of 64 MiB", path.display()))),
    }
}

pub(crate) fn parse_public_key(text: &str) -> std::result::Result<PublicKey, &'static str> {
    text.trim().parse().map_err(|_| "a public key is 64 hex digits")
}
