//! Stories for the command.

use crate::library::RECORD_LEN;
use crate::place::Place;
use crate::sheet::{Sheet, Step, peak_kib};
use anyhow::{Result, ensure};
use serde_json::json;
use shredlog_test_servers::Site;
use std::fs::File;
use std::io::{BufWriter, Write};
use std::process::Stdio;
use std::time::Duration;

const LOG: &str = "command.log";

struct Terminal<'a> {
    site: Site,
    sheet: &'a Sheet,
}

impl Terminal<'_> {
    fn write(&self, name: &str, lines: impl IntoIterator<Item = String>) -> Result<()> {
        let mut file = BufWriter::new(File::create(self.site.path().join(name))?);
        lines.into_iter().try_for_each(|line| writeln!(file, "{line}"))?;
        Ok(file.into_inner()?.sync_all()?)
    }

    async fn time(&self, step: Step<'_>, args: &str) -> Result<()> {
        let (mut command, log) = (self.site.command(args), self.site.path().join(LOG));
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(File::create(&log)?);
        let run = async {
            let (mut process, mut peak) = (command.spawn()?, None);
            while process.try_wait()?.is_none() {
                peak = peak_kib(process.id()).or(peak);
                std::thread::sleep(Duration::from_millis(1));
            }
            ensure!(process.wait()?.success(), "{}", std::fs::read_to_string(log)?);
            Ok(peak)
        };
        self.sheet.note_peak(step.once(run).await?.or(Some(0)));
        Ok(())
    }

    async fn writes(&self, units: usize, args: &'static str) -> Result<()> {
        self.time(self.sheet.writes(name(args)).units(units), args).await
    }

    async fn reads(&self, units: usize, args: &'static str) -> Result<()> {
        self.time(self.sheet.reads(name(args)).units(units), args).await
    }
}

/// The start of a command line.
fn name(args: &str) -> &str {
    args.match_indices(' ')
        .nth(2)
        .map_or(args, |(at, _)| &args[..at])
        .trim_end_matches(" --scope-from")
}

fn row(scope: usize, len: usize) -> String {
    let start = format!(r#"{{"id":"{scope}","text":""#);
    format!(r#"{start}{}"}}"#, "x".repeat(len - start.len() - 2))
}

pub(crate) async fn records(place: &Place, sheet: &Sheet, size: usize) -> Result<()> {
    let it = Terminal { site: place.site()?, sheet };
    it.write("rows.jsonl", (0..size).map(|number| row(number % 1000, RECORD_LEN)))?;
    it.writes(size, "import rows.jsonl --scope-from id").await?;
    it.reads(size, "read --all").await?;
    it.reads(size, "read --all --meta").await?;
    it.reads(size, "verify").await?;
    it.reads(size, "checkpoint").await?;
    it.reads(size, "drill").await?;
    it.writes(size, "export all.export").await?;
    it.writes(size, "restore all.export --data restored").await?;
    it.writes(1, "append subject:1").await?;
    it.reads(size / 1000, "read subject:1").await?;
    it.reads(size / 1000, "subject export subject:1 --out person").await?;
    it.writes(1, "erase subject:1 --yes --reason asked").await?;
    it.time(sheet.writes("blob put").units(size), "blob put subject:2 rows.jsonl").await
}

pub(crate) async fn shapes(place: &Place, sheet: &Sheet, size: usize) -> Result<()> {
    let it = Terminal { site: place.site()?, sheet };
    it.write("small.jsonl", (0..size).map(|number| row(number % 1000, 50)))?;
    it.writes(size, "import small.jsonl --scope-from id").await?;
    let cells =
        |number| format!("{},Ada King,12 St James's Square,London,{number},paid", number % 1000);
    let header = "id,name,street,town,order,status".to_owned();
    it.write("table.csv", [header].into_iter().chain((0..size).map(cells)))?;
    it.writes(size, "import table.csv --scope-from id").await?;
    let element = |number| {
        format!("{}{}", if number == 0 { '[' } else { ',' }, row(number % 1000, RECORD_LEN))
    };
    it.write("array.json", (0..size).map(element).chain(["]".into()]))?;
    it.writes(size, "import array.json --scope-from id").await?;
    let (large, len) = (size.div_ceil(500), 500_000);
    it.write("large.jsonl", (0..large).map(|number| row(number % 10, len)))?;
    let step = sheet.writes("import large.jsonl").units(large).len(len);
    it.time(step, "import large.jsonl --scope-from id").await?;
    let meeting = |number: usize| {
        let guest = |seat: usize| json!({ "id": (number + seat * 19) % 1000, "name": "Ada King" });
        json!({ "id": number % 10, "guests": Vec::from_iter((0..50).map(guest)) }).to_string()
    };
    it.write("fields.jsonl", (0..size / 50).map(meeting))?;
    let step = sheet.writes("import with fifty fields").units(size / 50).len(meeting(0).len());
    it.time(step, "import fields.jsonl --scope-from id --field $.guests[*]=@.id").await
}

pub(crate) async fn many_scopes(place: &Place, sheet: &Sheet, size: usize) -> Result<()> {
    let it = Terminal { site: place.site()?, sheet };
    it.write("rows.jsonl", (0..size).map(|number| row(number, RECORD_LEN)))?;
    it.writes(size, "import rows.jsonl --scope-from id").await?;
    it.reads(1, "read subject:1").await?;
    it.reads(size, "read --all").await?;
    it.reads(size, "verify").await?;
    it.reads(size, "scope list").await?;
    it.reads(size, "scope list --json").await?;
    it.reads(size, "drill").await?;
    it.reads(1, "doctor").await?;
    it.writes(size, "keys backup keys.backup --root-out first.root").await?;
    it.writes(size, "keys rotate --yes --backup rotated.backup --root-out second.root").await?;
    let (some, ids) = (size / 10, |first| (first..).map(|id| json!({ "id": id }).to_string()));
    it.write("asked.jsonl", ids(0).take(some))?;
    it.writes(some, "erase --from asked.jsonl --scope-from id --reason asked --yes").await?;
    it.write("closed.jsonl", ids(some).take(some))?;
    it.writes(some, "scope close --from closed.jsonl --scope-from id --kind subject").await?;
    it.reads(2 * some, "ledger").await?;
    it.reads(some, "receipt list").await?;
    it.reads(some, "evidence --out evidence").await?;
    it.writes(some, "reclaim").await?;
    it.writes(size, "reconcile").await?;
    it.writes(size, "tenant erase default --reason ended --yes").await
}
