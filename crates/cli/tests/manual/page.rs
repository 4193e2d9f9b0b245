//! The pages, and their parts.

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};
use std::path::{Path, PathBuf};

pub(crate) fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

pub(crate) fn read(path: &str) -> String {
    std::fs::read_to_string(root().join(path)).unwrap_or_else(|error| panic!("{path}: {error}"))
}

pub(crate) struct Page {
    /// From the workspace's root.
    pub(crate) path: String,
    text: String,
}

pub(crate) struct Block {
    pub(crate) language: String,
    pub(crate) code: String,
}

impl Block {
    pub(crate) fn is_rust(&self) -> bool {
        self.language.starts_with("rust")
    }
}

impl Page {
    pub(crate) fn at(path: String) -> Self {
        Self { text: read(&path), path }
    }

    pub(crate) fn all() -> Vec<Self> {
        let docs = root().join("docs").read_dir().unwrap().map(|it| it.unwrap().file_name());
        let docs = docs.map(|name| format!("docs/{}", name.display()));
        let paths = docs.chain(["README.md", "CHANGELOG.md"].map(String::from));
        paths.filter(|path| path.ends_with(".md")).map(Self::at).collect()
    }

    pub(crate) fn name(&self) -> String {
        self.path.trim_start_matches("docs/").trim_end_matches(".md").to_lowercase()
    }

    /// The path that a link on this page means.
    pub(crate) fn beside(&self, file: &str) -> String {
        Path::new(&self.path).with_file_name(file).display().to_string()
    }

    fn events(&self) -> Parser<'_> {
        Parser::new_ext(&self.text, Options::ENABLE_TABLES)
    }

    pub(crate) fn blocks(&self) -> Vec<Block> {
        let (mut events, mut blocks) = (self.events(), Vec::new());
        while let Some(event) = events.next() {
            let language = match event {
                Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(language))) => language.into(),
                Event::Start(Tag::CodeBlock(CodeBlockKind::Indented)) => String::new(),
                _ => continue,
            };
            blocks.push(Block { language, code: text_until(&mut events, TagEnd::CodeBlock) });
        }
        blocks
    }

    pub(crate) fn code_spans(&self) -> Vec<String> {
        let code =
            |event| if let Event::Code(code) = event { Some(code.to_string()) } else { None };
        self.events().filter_map(code).collect()
    }

    pub(crate) fn links(&self) -> Vec<String> {
        let link = |event| match event {
            Event::Start(Tag::Link { dest_url, .. }) => Some(dest_url.to_string()),
            _ => None,
        };
        self.events().filter_map(link).collect()
    }

    /// What links call the headings.
    pub(crate) fn anchors(&self) -> Vec<String> {
        let (mut events, mut anchors) = (self.events(), Vec::new());
        while let Some(event) = events.next() {
            if let Event::Start(Tag::Heading { level, .. }) = event {
                let mut anchor = text_until(&mut events, TagEnd::Heading(level)).replace(' ', "-");
                anchor.retain(|it| it.is_alphanumeric() || it == '-');
                anchors.push(anchor.to_lowercase());
            }
        }
        anchors
    }
}

fn text_until(events: &mut Parser<'_>, end: TagEnd) -> String {
    let text = |event| match event {
        Event::Text(text) | Event::Code(text) => Some(text.to_string()),
        _ => None,
    };
    events.take_while(|event| *event != Event::End(end)).filter_map(text).collect()
}
