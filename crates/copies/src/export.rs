//! One person's data as ordinary files.

use crate::SubjectReport;
use crate::family::Family;
use crate::files::{Files, Folder};
use crate::report::{case_variants, known, noun};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Serialize;
use serde_json::json;
use serde_json::value::{RawValue, to_raw_value};
use shredlog_blob::{BlobStatus, Blobs};
use shredlog_fields::Personal;
use shredlog_records::{Payload, Portion, Record, streams_of};
use shredlog_scopes::{Error, Located, Scopes};
use shredlog_state::holdings;
use shredlog_tenancy::{Scope, Timestamp};
use std::path::Path;

const README: &str = r#"This folder holds the data that is stored about one person or matter.

index.jsonl says what each file is. A file under records/ has one record a line. A file under fields/
has the parts of other people's records that are about this person. {"$withheld":true} stands for
somebody else's data, and its "except" lists what is this person's inside it. {"$erased":…} stands for
what was erased.

It does not hold:
"#;

/// What an export wrote.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Exported {
    /// What it does not hold.
    pub not_covered: Vec<String>,
    /// Other scopes whose names differ only by case. They are not exported.
    pub case_variants: Vec<String>,
    /// How many of the scope's own records.
    pub records: u64,
    /// How many other records that have its fields.
    pub fields: u64,
    /// How many blobs.
    pub blobs: u64,
    /// How many values, versions of items and messages.
    pub values: u64,
}

/// Writes a scope's data, and that of all that is erased with it alone, to a new folder. Other
/// people's fields are withheld. It records nothing.
pub async fn export(
    scopes: &Scopes,
    blobs: &Blobs,
    scope: &Scope,
    folder: &Path,
) -> Result<Exported, Error> {
    let root = known(scopes, scope).await?;
    if root.state.iter().all(|state| state.clear_streams == 0) {
        scopes.opener().fence(root.id).await?.check(root.id, root.revision())?;
    }
    let mut folder = Folder::new(folder)?;
    let exported = write_files(scopes, blobs, (scope, root), &mut folder).await?;
    folder.finish().await.map(|()| exported)
}

pub(crate) async fn write_files(
    scopes: &Scopes,
    blobs: &Blobs,
    (asked, root): (&Scope, Located),
    files: &mut impl Files,
) -> Result<Exported, Error> {
    let family = Family::of(scopes, &root).await?;
    let mut export =
        Export { scopes, blobs, family: &family, files, count: 0, done: Exported::default() };
    let own = Vec::from_iter(family.members.iter().copied().filter(|id| family.own.contains(id)));
    for ids in own.chunks(Scopes::DECISIONS_PER_STEP) {
        for member in scopes.located(ids).await? {
            export.records(&member).await?;
            export.fields(&member).await?;
            export.blobs(&member).await?;
            export.values(&member).await?;
        }
    }
    let Export { files, mut done, .. } = export;
    done.case_variants = case_variants(scopes, asked, root.id).await?;
    done.not_covered = SubjectReport::NOT_COVERED.map(String::from).into();
    let shared = family.members.len() - own.len();
    done.not_covered.extend(
        (shared > 0)
            .then(|| format!("What is derived from other people's data too ({shared} in all).")),
    );
    files.create("README.txt", "", None).await?;
    let not_covered: String = done.not_covered.iter().map(|it| format!("- {it}\n")).collect();
    files.write((README.to_owned() + &not_covered).as_bytes()).await.map(|()| done)
}

struct Export<'a, F> {
    scopes: &'a Scopes,
    blobs: &'a Blobs,
    family: &'a Family,
    files: &'a mut F,
    count: u64,
    done: Exported,
}

/// What a file is. The index gives it the name as it was written.
struct About<'a> {
    owner: &'a Located,
    sort: &'static str,
    name: &'a str,
    stored_at: Option<Timestamp>,
}

impl<F: Files> Export<'_, F> {
    /// Starts a file. A user's name is only a hint after its number, so it chooses no path.
    async fn create(
        &mut self,
        (folder, extension): (&str, &str),
        about: About<'_>,
    ) -> Result<(), Error> {
        let About { owner, sort, name, stored_at } = about;
        let words =
            name.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
        let hint: String =
            words.flat_map(|word| ['-'].into_iter().chain(word.chars())).take(40).collect();
        self.count += 1;
        let path = format!("{folder}/{}{hint}{extension}", self.count);
        let kind = owner.state.as_ref().map(|state| &state.kind);
        let line =
            json!({ "file": path, "is": sort, "name": name, "kind": kind, "stored_at": stored_at });
        self.files.create(&path, &format!("{line}\n"), Some(owner)).await
    }

    /// Writes a file of records, unless there are none, and counts them.
    async fn write_records(
        &mut self,
        mut portion: Portion<'_>,
        folder: &str,
        about: About<'_>,
    ) -> Result<u64, Error> {
        let (mut about, mut count) = (Some(about), 0);
        while let page @ [_, ..] = &portion.next_page().await?[..] {
            if let Some(about) = about.take() {
                self.create((folder, ".jsonl"), about).await?;
            }
            self.files.write(&page.iter().flat_map(line).collect::<Vec<u8>>()).await?;
            count += page.len() as u64;
        }
        Ok(count)
    }

    async fn records(&mut self, owner: &Located) -> Result<(), Error> {
        if owner.state.iter().all(|state| state.streams + state.clear_streams == 0) {
            return Ok(());
        }
        for stream in streams_of(self.scopes, owner.clone()).await? {
            let portion = Portion::of_stream(self.scopes, &self.family.own, stream.id).await?;
            let name = stream.name.as_ref().map_or("", |name| name.as_str());
            let about = About { owner, sort: "stream", name, stored_at: None };
            self.done.records += self.write_records(portion, "records", about).await?;
        }
        Ok(())
    }

    async fn fields(&mut self, owner: &Located) -> Result<(), Error> {
        let (family, mut links) = (self.family, self.scopes.links(owner.id));
        while owner.state.iter().any(|state| state.links > 0)
            && let page @ [_, ..] = &links.next_page().await?[..]
        {
            for link in page.iter().filter(|link| !family.own.contains(&link.owner)) {
                let portion = Portion::of_link(self.scopes, &family.own, owner.id, link).await?;
                let about = About { owner, sort: "fields", name: "", stored_at: None };
                self.done.fields += self.write_records(portion, "fields", about).await?;
            }
        }
        Ok(())
    }

    async fn blobs(&mut self, owner: &Located) -> Result<(), Error> {
        let mut list = self.blobs.list_by_id(owner.id);
        while let page @ [_, ..] = &list.next_page().await?[..] {
            for blob in page.iter().filter(|blob| blob.status == BlobStatus::Live) {
                let fresh = self.scopes.located(&[owner.id]).await?.remove(0);
                let mut reader = self.blobs.get_located(fresh, blob.address).await?;
                let about = About {
                    owner,
                    sort: "blob",
                    name: &blob.address.to_string(),
                    stored_at: Some(blob.stored_at),
                };
                self.create(("blobs", ""), about).await?;
                while let Some(chunk) = reader.next_chunk().await? {
                    self.files.write(&chunk).await?;
                }
                self.done.blobs += 1;
            }
        }
        Ok(())
    }

    async fn values(&mut self, owner: &Located) -> Result<(), Error> {
        let mut list = holdings(self.scopes, owner.id);
        while let page @ [_, ..] = &list.next_page().await?[..] {
            for held in page {
                let (Some(sort), Some(content)) = (noun(held.sort), held.content.get()) else {
                    continue;
                };
                let about = About {
                    owner,
                    sort,
                    name: &content.label.to_string(),
                    stored_at: Some(held.stored_at),
                };
                self.create((&(sort.replace(' ', "-") + "s"), ""), about).await?;
                self.files.write(&content.data).await?;
                self.done.values += 1;
            }
        }
        Ok(())
    }
}

/// A payload of JSON on one line is kept byte for byte. Other text becomes a string.
fn line(record: &Record<Personal<Payload>>) -> Vec<u8> {
    #[derive(Serialize)]
    struct Line<'a> {
        seq: u64,
        time: Timestamp,
        #[serde(rename = "type", skip_serializing_if = "str::is_empty")]
        type_name: &'a str,
        data: Box<RawValue>,
    }
    let data = match record.data.get().map(|payload| (payload, str::from_utf8(payload))) {
        None => to_raw_value(&record.data.clone().into_result().err()),
        Some((_, Ok(text))) if text.contains(['\n', '\r']) => to_raw_value(text),
        Some((_, Ok(text))) => RawValue::from_string(text.into()).or_else(|_| to_raw_value(text)),
        Some((bytes, Err(_))) => {
            to_raw_value(&json!({ "$base64": BASE64_STANDARD.encode(&bytes[..]) }))
        }
    };
    let Record { seq, time, type_name, .. } = record;
    let line = Line { seq: *seq, time: *time, type_name, data: data.expect("plain data") };
    (serde_json::to_string(&line).expect("plain data") + "\n").into()
}
