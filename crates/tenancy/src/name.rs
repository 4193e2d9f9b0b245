use compact_str::format_compact;
use std::fmt;
use std::sync::Arc;
use unicase::UniCase;
use unicode_normalization::UnicodeNormalization;

/// Why a name was refused. It never repeats the name.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum InvalidName {
    /// Nothing is left after trimming.
    #[error("the {0} is empty")]
    Empty(&'static str),
    /// The name is over its limit.
    #[error("the {what} is longer than {limit} bytes")]
    TooLong {
        /// Which name.
        what: &'static str,
        /// The limit in UTF-8 bytes.
        limit: usize,
    },
    /// A tenant name holds a character that is kept for shredlog's own use.
    #[error("a tenant name cannot hold '/', ':' or a control character")]
    TenantCharacter,
    /// A kind holds a character outside its alphabet.
    #[error("a scope's kind is a letter followed by letters, digits, '-' or '_'")]
    KindCharacter,
    /// The text has no colon.
    #[error("a scope is written kind:name, as in subject:ada@example.org")]
    MissingKind,
}

/// The name of a scope or a stream: trimmed, NFC-normalised, and hidden in `Debug`.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Name(Arc<str>);

impl Name {
    /// The longest name, in UTF-8 bytes.
    pub const MAX_LEN: usize = 1024;

    /// Normalises the text of `name`, so that `42` and `"42"` are one name.
    pub fn new(name: impl fmt::Display) -> Result<Self, InvalidName> {
        normalise("name", &format_compact!("{name}"), Self::MAX_LEN).map(Self)
    }

    /// The text, which may identify a person.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl fmt::Debug for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("<name>")
    }
}

/// Maps texts that differ only by case to one text: Unicode full case folding between NFD and NFC.
///
/// Invisible characters are dropped too, since pasting brings them and nobody sees the difference.
pub fn fold_case(text: &str) -> String {
    if text.is_ascii() {
        return text.to_ascii_lowercase();
    }
    let is_shown = |c: &char| !matches!(c, '\u{ad}' | '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2060}'..='\u{2069}' | '\u{feff}');
    UniCase::unicode(text.nfd().filter(is_shown).collect::<String>().trim())
        .to_folded_case()
        .nfc()
        .collect()
}

pub(crate) fn normalise<T: for<'a> From<&'a str>>(
    what: &'static str,
    text: &str,
    limit: usize,
) -> Result<T, InvalidName> {
    let text = text.trim();
    let text = if text.is_ascii() { text } else { &text.nfc().collect::<String>() };
    match text.len() {
        0 => Err(InvalidName::Empty(what)),
        len if len > limit => Err(InvalidName::TooLong { what, limit }),
        _ => Ok(text.into()),
    }
}
