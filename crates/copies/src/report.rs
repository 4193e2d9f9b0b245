//! "What do you hold on me, and who got it?"

use crate::family::Family;
use serde::Serialize;
use shredlog_blob::{BlobStatus, Blobs};
use shredlog_records::{Archive, streams_of};
use shredlog_scopes::{CopyInfo, Disclosure, Error, Located, ScopeInfo, ScopeStatus, Scopes};
use shredlog_state::{Sort, holdings};
use shredlog_tenancy::{Kind, Scope, ScopeId, Timestamp};
use std::fmt;

/// Where a scope's data is, what was derived from it, and where it was sent. It holds names.
#[derive(Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct SubjectReport {
    /// What it cannot see.
    pub not_covered: Vec<String>,
    /// Whether there is more than [`MAX_ENTRIES`](Self::MAX_ENTRIES). `not_covered` then says so too.
    pub cut_short: bool,
    /// Other scopes whose names differ only by case. They may be the same person, and are not covered.
    pub case_variants: Vec<String>,
    /// The scope itself, and then all that is erased with it.
    pub scopes: Vec<ScopeReport>,
    /// The packages that may hold its data.
    pub disclosures: Vec<Disclosure>,
    /// The derived copies and forwarded stores that are or were given the feed.
    pub copies: Vec<CopyInfo>,
}

/// One scope of a report.
#[derive(Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct ScopeReport {
    /// Its pseudonym.
    pub scope: ScopeId,
    /// The part of its name before the colon.
    pub kind: Kind,
    /// Its name, unless that is erased.
    pub name: Option<String>,
    /// Its other names.
    pub aliases: Vec<String>,
    /// When it was last erased, unless it is live.
    pub erased_at: Option<Timestamp>,
    /// Whether it is derived from other people's data too. An export then leaves it out.
    pub shared: bool,
    /// How many legal holds on it stand.
    pub holds: u64,
    /// Its streams.
    pub streams: Vec<StreamReport>,
    /// How many of their records are in the archive.
    pub archived_records: u64,
    /// Other scopes' streams that hold its fields.
    pub fields_in: Vec<FieldsIn>,
    /// Its blobs and values, and the item or the message that it is, as far as they can be read.
    pub held: Vec<Held>,
}

/// One stream of a scope.
#[derive(Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct StreamReport {
    /// Its name, or its pseudonym if that is erased.
    pub name: String,
    /// The number of its last record.
    pub version: u64,
    /// Whether it outlives the scope's erasure.
    pub clear: bool,
    /// For a fork, the last record that it shares.
    pub forked_at: Option<u64>,
    /// How many snapshots it has.
    pub snapshots: u64,
}

/// A stream of another scope, which is named by pseudonyms alone.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct FieldsIn {
    /// The scope that owns it.
    pub owner: ScopeId,
    /// The stream.
    pub stream: String,
}

/// Something that is not a record.
#[derive(Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Held {
    /// `blob`, `value`, `kept value`, `item` or `message`.
    pub sort: &'static str,
    /// Its address, key or name.
    pub label: String,
    /// Its length in bytes.
    pub size: u64,
    /// When it was stored.
    pub stored_at: Timestamp,
}

impl SubjectReport {
    /// The most scopes, streams and other things that one report lists.
    pub const MAX_ENTRIES: usize = 50_000;
    /// What no report can see.
    pub(crate) const NOT_COVERED: [&str; 4] = [
        "Backups, of the data and of the keys.",
        "Copies made by other means: imported files, logs, and whatever was read out without a disclosure.",
        "Sealed values that an application keeps in its own tables.",
        "What other scopes' records say of this one outside marked fields.",
    ];
}

/// `None` for an item's name, which has no data.
pub(crate) fn noun(sort: Sort) -> Option<&'static str> {
    match sort {
        Sort::ItemName => None,
        Sort::KeptValue => Some("kept value"),
        Sort::ItemVersion => Some("item"),
        Sort::Message => Some("message"),
        _ => Some("value"),
    }
}

/// The scope that a name leads to, unless the data has never seen it.
pub(crate) async fn known(scopes: &Scopes, scope: &Scope) -> Result<Located, Error> {
    // A forwarded store refuses this, and would otherwise deny knowing a person who has only fields.
    scopes.copies().await?;
    let located = scopes.locate_one(scope).await?;
    if located.state.is_some() {
        return Ok(located);
    }
    Err(match scopes.case_variants(&scopes.name(scope)).await?.len() {
        0 => Error::never_seen(scope.kind()),
        count => Error::CaseVariants { count },
    })
}

/// The names of the live scopes that differ from `scope`, which is `own`, only by case.
pub(crate) async fn case_variants(
    scopes: &Scopes,
    scope: &Scope,
    own: ScopeId,
) -> Result<Vec<String>, Error> {
    let mut variants = scopes.case_variants(&scopes.name(scope)).await?;
    variants.retain(|variant| variant.id != own && !variant.is_erased());
    let name = |it: ScopeInfo| it.name.map_or(it.id.to_string(), |name| name.to_string());
    Ok(scopes.describe(variants).await?.into_iter().map(name).collect())
}

/// Reports on a scope, in time that grows with its own data alone. It writes nothing.
pub async fn report(scopes: &Scopes, blobs: &Blobs, scope: &Scope) -> Result<SubjectReport, Error> {
    let root = known(scopes, scope).await?;
    let family = Family::of(scopes, &root).await?;
    let mut walk = Walk { scopes, blobs, room: SubjectReport::MAX_ENTRIES, is_cut_short: false };
    let (mut reports, mut disclosures) = (Vec::new(), Vec::new());
    for ids in family.members.chunks(Scopes::DECISIONS_PER_STEP) {
        let members = scopes.located(&walk.fit(ids.to_vec())).await?;
        disclosures.extend(scopes.disclosures(&members).await?.into_iter().flatten());
        disclosures.sort_by_key(|it: &Disclosure| (it.at, it.id));
        disclosures.dedup();
        for (member, info) in members.iter().zip(scopes.describe(members.clone()).await?) {
            reports.push(walk.scope(member, info, !family.own.contains(&member.id)).await?);
        }
    }
    let case_variants = case_variants(scopes, scope, root.id).await?;
    let mut not_covered = Vec::from(SubjectReport::NOT_COVERED.map(String::from));
    not_covered.extend(walk.is_cut_short.then(|| {
        "This report was cut short after 50,000 entries. An export is never cut short.".into()
    }));
    not_covered.extend(
        case_variants.iter().map(|name| format!("{name:?}, whose name differs only by case.")),
    );
    let (cut_short, copies) = (walk.is_cut_short, scopes.copies().await?);
    Ok(SubjectReport {
        not_covered,
        cut_short,
        case_variants,
        scopes: reports,
        disclosures,
        copies,
    })
}

struct Walk<'a> {
    scopes: &'a Scopes,
    blobs: &'a Blobs,
    room: usize,
    is_cut_short: bool,
}

impl Walk<'_> {
    /// As many of `entries` as there is room for. None ends a listing.
    fn fit<T>(&mut self, mut entries: Vec<T>) -> Vec<T> {
        self.is_cut_short |= entries.len() > self.room;
        entries.truncate(self.room);
        self.room -= entries.len();
        entries
    }

    async fn scope(
        &mut self,
        scope: &Located,
        info: ScopeInfo,
        shared: bool,
    ) -> Result<ScopeReport, Error> {
        let has_aliases = scope.state.iter().any(|state| state.aliases > 0);
        let mut aliases = if has_aliases { self.scopes.names(scope.id).await? } else { Vec::new() };
        aliases.retain(|alias| Some(alias) != info.name.as_ref());
        let mut report = ScopeReport {
            scope: scope.id,
            kind: info.kind,
            name: info.name.map(|name| name.to_string()),
            aliases: self.fit(aliases).iter().map(Scope::to_string).collect(),
            erased_at: info
                .erasures
                .last()
                .filter(|_| info.status != ScopeStatus::Live)
                .map(|it| it.at),
            shared,
            holds: info.holds,
            streams: Vec::new(),
            archived_records: 0,
            fields_in: Vec::new(),
            held: self.held(scope.id).await?,
        };
        if info.streams > 0 {
            for it in self.fit(streams_of(self.scopes, scope.clone()).await?) {
                let name = it.name.map_or(it.id.to_string(), |name| name.as_str().into());
                let snapshots = shredlog_records::snapshots_of(self.scopes, it.id).await?;
                report.streams.push(StreamReport {
                    name,
                    version: it.version,
                    clear: it.is_clear,
                    forked_at: it.forked_at,
                    snapshots,
                });
            }
            let mut archive = Archive::new(self.scopes).list_by_id(scope.id);
            while let page @ [_, ..] = &archive.next_page().await?[..] {
                report.archived_records += page.iter().map(|object| object.records).sum::<u64>();
            }
        }
        let mut links = self.scopes.links(scope.id);
        while info.links > 0
            && let page @ [_, ..] = &self.fit(links.next_page().await?)[..]
        {
            report.fields_in.extend(
                page.iter().map(|it| FieldsIn { owner: it.owner, stream: it.stream.to_string() }),
            );
        }
        Ok(report)
    }

    async fn held(&mut self, scope: ScopeId) -> Result<Vec<Held>, Error> {
        let (mut held, mut blobs, mut others) =
            (Vec::new(), self.blobs.list_by_id(scope), holdings(self.scopes, scope));
        while let page @ [_, ..] = &self.fit(blobs.next_page().await?)[..] {
            for it in page.iter().filter(|blob| blob.status == BlobStatus::Live) {
                held.push(Held {
                    sort: "blob",
                    label: it.address.to_string(),
                    size: it.size,
                    stored_at: it.stored_at,
                });
            }
        }
        while let page @ [_, ..] = &self.fit(others.next_page().await?)[..] {
            held.extend(page.iter().filter_map(|it| {
                let label = it.content.get()?.label.to_string();
                Some(Held { sort: noun(it.sort)?, label, size: it.size, stored_at: it.stored_at })
            }));
        }
        Ok(held)
    }
}

macro_rules! debug_without_names {
    ($($name:ident),*) => {$(
        impl fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.debug_struct(stringify!($name)).finish_non_exhaustive()
            }
        }
    )*};
}

debug_without_names!(SubjectReport, ScopeReport, StreamReport, Held);
