//! Files as people save them.

use crate::support::*;

/// What the store holds after importing `content`, or the import's error.
fn import(name: &str, content: impl AsRef<[u8]>, flags: &str) -> Result<String, String> {
    let shell = Shell::initialised();
    shell.write(name, content);
    let said = shell.run(&format!("import {name} --scope-from email {flags}"));
    let stored = shell.ok("read --all");
    match said.code {
        Some(0) => Ok(stored),
        _ => {
            assert!(stored.is_empty() && !said.err.contains("example.org"), "{said:?}");
            Err(said.exits(2).err)
        }
    }
}

fn utf16(text: &str, bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(bytes).collect()
}

const LINES: &str = "{\"email\":\"ada@example.org\",\"note\":\"café, \\\"ok\\\"\"}\n\
                     {\"email\":\"bob@example.org\",\"note\":\"007\"}\n";
const TABLE: &str = "email,note\nada@example.org,\"café, \"\"ok\"\"\"\nbob@example.org,007\n";

#[test]
fn every_format_gives_the_same_records_however_it_was_saved() {
    let array =
        format!("[\n  {}\n]\n", LINES.trim().replace('\n', ",\n  ").replace("\":", "\" : "));
    let semicolons = "email;note\nada@example.org;\"café, \"\"ok\"\"\"\nbob@example.org;007\n";
    let titled = format!("Visits in March\n\n{}\n,\n", TABLE.replace("email", " EMail"));
    let tabs = semicolons.replace(';', "\t");
    for text in [LINES, &array, TABLE, semicolons, &titled, &tabs] {
        for content in [
            text.trim_end().as_bytes().to_vec(),
            format!("\u{feff}{}\r\n", text.replace('\n', "\r\n")).into_bytes(),
            utf16(text, u16::to_le_bytes),
            utf16(text, u16::to_be_bytes),
        ] {
            assert_eq!(import("file", content, "").as_deref(), Ok(LINES), "{text}");
        }
    }
}

#[test]
fn what_is_ambiguous_names_the_flag_that_settles_it() {
    let latin = TABLE.chars().map(|c| c as u8).collect::<Vec<u8>>();
    assert!(import("t.csv", &latin, "").unwrap_err().contains("--encoding"));
    assert_eq!(import("t.csv", &latin, "--encoding windows-1252").as_deref(), Ok(LINES));

    let shell = Shell::initialised();
    shell.write("t.csv", "email,at\nada,01/02/2024 10:00\n");
    let import = "import t.csv --scope-from email --time-from at";
    shell.run(import).fails(2, "--time-format");
    let import = format!("{import} --time-format '%d/%m/%Y %H:%M'");
    shell.run(&import).fails(2, "--time-zone");
    shell.ok(&format!("{import} --time-zone Europe/Paris"));
    assert_eq!(shell.json("read --all --meta")["time"], "2024-02-01T09:00:00Z");
}

#[test]
fn one_bad_row_refuses_the_file_by_its_line_and_is_not_echoed() {
    let long = format!("{{\"email\":\"a\",\"x\":\"{}\"}}", "x".repeat(1 << 20));
    let bad_lines = [
        "{\"email\":\"cleo@example.org\"",
        "{\"mail\":\"cleo@example.org\"}",
        "{\"email\":\" \"}",
        "{\"email\":[\"cleo@example.org\"]}",
        "{\"email\":\"cleo@example.org\",\"email\":\"dora@example.org\"}",
        &long,
    ];
    let errors = bad_lines.map(|line| import("v.jsonl", format!("{LINES}\n{line}\n"), ""));
    let bad_rows =
        ["cleo@example.org", "cleo@example.org,a,b", "cleo@example.org,\"open", "1.2E+11,a"];
    let table_errors = bad_rows.map(|row| import("v.csv", format!("{TABLE}\n{row}\n"), ""));
    let unused = ["--field x=email", "--alias order=x"].map(|flag| import("v", LINES, flag));
    let errors = errors.into_iter().chain(table_errors).chain(unused);
    snapshot!(errors.map(Result::unwrap_err).collect::<String>());
}

#[test]
fn an_import_is_known_by_its_content_and_never_by_its_path() {
    let shell = Shell::initialised();
    shell.write("a", LINES);
    assert!(shell.run("import a --scope-from email").exits(0).err.contains("remain plaintext"));
    assert!(shell.pipe(LINES, "import - --scope-from email").out.contains("already imported"));
    assert_eq!(shell.json("import a --scope-from email --again")["records"], 2);
    assert_eq!(shell.json("import a --scope-from email --stream other")["records"], 2);
    shell.write("a", LINES.replace("007", "008"));
    assert_eq!(shell.json("import a --scope-from email")["records"], 2);
}

#[test]
fn fen_2_a_row_for_an_erased_scope_refuses_the_file_unless_it_is_skipped() {
    let shell = Shell::initialised();
    shell.ok("erase subject:bob@example.org --unknown --reason asked --yes");
    shell.pipe(LINES, "import - --scope-from email").fails(3, "line 2");
    assert_eq!(shell.ok("read --all"), "");
    shell.pipe(LINES, "import - --scope-from email --skip-erased").exits(0);
    assert_eq!(shell.ok("read --all").lines().collect::<Vec<_>>(), [LINES.lines().next().unwrap()]);
}

#[test]
fn rec_4_and_ten_8_fields_aliases_streams_and_types_come_from_the_row() {
    let shell = Shell::initialised();
    let row = |patient, doctor| {
        format!(
            r#"{{"p":"{patient}","no":"N-{patient}","ward":"w1","t":"Visit","by":[{{"who":{{"ref":"{doctor}","name":"Dr Grey"}}}}]}}"#
        )
    };
    let flags = "--scope-from p --field '$.by[*].who=@.ref' --alias nhs=no --stream-from ward --type-from t";
    let file = format!("{}\n{}\n", row("ada", "d1"), row("bob", "d2"));
    shell.pipe(&file, &format!("import - {flags}")).exits(0);
    assert_eq!(shell.ok("read --all"), file);
    assert_eq!(shell.json("read nhs:N-ada --stream w1 --meta")["type"], "Visit");

    let at = shell.json("erase subject:d1 --reason asked --yes")["erased_at"].take();
    let placeholder = format!(r#"{{"$erased":{{"at":{at},"reason":"asked"}}}}"#);
    assert_eq!(
        shell.ok("read --all"),
        file.replace(r#"{"ref":"d1","name":"Dr Grey"}"#, &placeholder)
    );
    shell.ok("read subject:ada --stream w1");
    shell.run("read subject:ada --stream w1 --strict").exits(3);
}

#[test]
fn tables_that_were_joined_are_read_right_or_refused() {
    let joined = TABLE.replace("bob@", "\u{feff}Email,NOTE\n\u{feff}bob@");
    assert_eq!(import("t.csv", joined, "").as_deref(), Ok(LINES));
    let reordered = import("t.csv", format!("{TABLE}note,email\nx,cleo@example.org\n"), "");
    assert!(reordered.unwrap_err().contains("line 4: it is a header in another order"));
}

#[test]
fn a_stray_quotation_mark_does_not_seal_one_persons_row_under_another() {
    let file = "email\tnote\nada@example.org\t\"Hi\nbob@example.org\tbye\"\n";
    assert!(import("t.tsv", file, "").unwrap_err().contains("--no-quotes"));
    let records =
        ["--no-quotes", "--quotes"].map(|it| import("t.tsv", file, it).unwrap().lines().count());
    assert_eq!(records, [2, 1]);
}

#[test]
fn a_year_of_two_digits_is_not_taken_for_the_first_century() {
    let flags = "--time-from at --time-format %d/%m/%Y";
    assert!(import("t.csv", "email,at\nada,15/03/24\n", flags).unwrap_err().contains("%y"));
}

#[test]
fn fields_and_aliases_can_name_the_rows_own_people() {
    let (shell, flags) =
        (Shell::initialised(), "--scope-from id --kind customer --alias email=email");
    let file = "id,email,payee,to\n1,a@x,Bob,b@x\n2,b@x,,\n";
    shell.pipe(file, &format!("import - {flags}")).exits(0);
    shell
        .pipe(file, &format!("import - {flags} --stream s --field payee=to --field-kind email"))
        .exits(0);
    shell.ok("erase customer:2 --reason asked --yes");
    assert!(shell.ok("read customer:1 --stream s").contains(r#""payee":{"$erased""#));

    let again = "id,email\n3,b@x\n4,c@x\n";
    shell.pipe(again, &format!("import - {flags}")).fails(3, "line 2");
    assert!(
        shell
            .pipe(again, &format!("import - {flags} --skip-erased"))
            .out
            .contains("Left out 1 row")
    );
}

#[test]
fn a_stray_nul_is_kept_and_utf_16_without_a_mark_names_its_flag() {
    assert_eq!(
        import("t", "email,n\na,\0\n", "").unwrap(),
        "{\"email\":\"a\",\"n\":\"\\u0000\"}\n"
    );
    let unmarked = &utf16(TABLE, u16::to_le_bytes)[2..];
    assert!(import("t", unmarked, "").unwrap_err().contains("--encoding utf-16le"));
    assert_eq!(import("t", unmarked, "--encoding utf-16le").as_deref(), Ok(LINES));
}
