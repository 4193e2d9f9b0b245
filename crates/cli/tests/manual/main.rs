//! The README and docs/ are true: every block of code or commands in them is run.
//!
//! A Rust block is a doctest, or an excerpt of a test. Any other is played by its page's scene, a
//! script in `scenes/` that prepares what the page takes for granted. A `text` block is a picture.

mod application;
mod excerpts;
mod page;
mod scene;
#[path = "../support/mod.rs"]
mod support;

use page::Page;

/// Each test is named for its page, and for the servers that it starts.
macro_rules! scenes {
    ($($test:ident,)*) => {
        const SCENES: &[&str] = &[$(stringify!($test)),*];
        $(#[test]
        fn $test() {
            scene::play(stringify!($test));
        })*
    };
}

scenes! {
    readme,
    adapters,
    application_on_postgres_vault,
    archive_on_minio,
    audit,
    backup_on_postgres,
    blobs,
    cli,
    contributing,
    copies_on_postgres,
    erasure,
    holds,
    import,
    keys_on_postgres_vault,
    performance,
    postgres_on_vault,
    retention,
    service_on_postgres_vault_minio,
    state,
    subjects,
    vault,
}

/// The files that Rust blocks may be taken from. `cargo xtask test` runs each.
const EXCERPTED: [&str; 4] = [
    "crates/cli/README.md",
    "crates/cli/tests/manual/application.rs",
    "crates/cli/tests/manual/excerpts.rs",
    "conformance/sqlite/tests/conformance.rs",
];

#[test]
fn every_block_is_run() {
    let squeezed = |code: &str| String::from_iter(code.split_whitespace());
    let tests = squeezed(&EXCERPTED.map(page::read).concat());
    let doctests = page::read("crates/shredlog/src/lib.rs");
    for page in Page::all() {
        let has_scene = SCENES.iter().any(|test| scene::page_of(test) == page.name());
        let is_doctest = doctests.contains(&format!("include_str!(\"../../../{}\")", page.path));
        for block in page.blocks() {
            let is_run = match &*block.language {
                "rust" if is_doctest => true,
                _ if block.is_rust() => tests.contains(&squeezed(&block.code)),
                language => has_scene || language == "text",
            };
            assert!(is_run, "no test runs this block of {}:\n{}", page.path, block.code);
        }
    }
}

#[test]
fn every_command_and_flag_in_the_prose_exists() {
    let helps = support::Shell::new().helps();
    let mut faults = Vec::new();
    // The spans of that page are bytes, such as `tenant id[16]`.
    for page in Page::all().iter().filter(|page| page.name() != "formats") {
        for span in page.code_spans() {
            let is_call = span.starts_with("shredlog ");
            let mut words = span.trim_start_matches("shredlog ").split([' ', '[', ']']).peekable();
            let mut command = String::new();
            while helps[&command].contains("\nCommands:")
                && let Some(word) = words.next_if(|it| it.starts_with(char::is_lowercase))
            {
                // A table has alternatives, as in `hold place|release`.
                let named = word.split('|').map(|it| format!("{command} {it}").trim().to_owned());
                let (known, unknown): (Vec<_>, Vec<_>) =
                    named.partition(|it| helps.contains_key(it));
                if !unknown.is_empty() && (is_call || !command.is_empty()) {
                    faults.push(format!("{}: `{span}`", page.path));
                }
                let Some(first) = known.into_iter().next() else { break };
                command = first;
            }
            let has = |flag: &str| helps[&command].split([' ', '\n']).any(|it| it == flag);
            if (is_call || !command.is_empty()) && words.any(|it| it.starts_with("--") && !has(it))
            {
                faults.push(format!("{}: `{span}`", page.path));
            }
        }
    }
    assert!(faults.is_empty(), "the command has no such thing:\n{}", faults.join("\n"));
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    for page in Page::all() {
        for link in page.links().iter().filter(|link| !link.contains("://")) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.path.clone() } else { page.beside(file) };
            let leads = page::root().join(&target).exists()
                && (anchor.is_empty() || Page::at(target).anchors().contains(&anchor.into()));
            assert!(leads, "{} links to {link}", page.path);
        }
    }
}
