//! The objects of the archive that one reader has fetched.
//!
//! The feed can alternate between more objects than memory holds. One that is needed again after it
//! was let go is put into a temporary file, so no reader fetches any object more than twice.

use crate::bundle;
use foldhash::HashMap;
use quick_cache::unsync::Cache;
use shredlog_journal::Record as Stored;
use shredlog_scopes::{Error, Scopes};
use shredlog_store::{BackendError, FeedEntry, ObjectId};
use std::fmt;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::sync::Arc;

const CACHED_LEN: u64 = 16 << 20;

type InMemory = Cache<ObjectId, Arc<[Stored]>, Length>;

#[derive(Clone)]
struct Length;

impl quick_cache::Weighter<ObjectId, Arc<[Stored]>> for Length {
    fn weight(&self, _: &ObjectId, records: &Arc<[Stored]>) -> u64 {
        records.iter().map(|record| (size_of::<Stored>() + record.stored_len()) as u64).sum()
    }
}

#[derive(Default)]
pub(crate) struct Bundles(Option<Box<Fetched>>);

struct Fetched {
    recent: InMemory,
    /// Every object that was fetched, with its place in the file if it has one.
    known: HashMap<ObjectId, Option<Spilled>>,
    file: Option<File>,
}

/// An object's records in the file, each after its position and its length.
struct Spilled {
    bytes: Range<u64>,
    /// The position that was asked for last, and where the record after it is.
    next: (u64, u64),
}

impl Bundles {
    /// The record that `absent` stands for.
    pub(crate) async fn whole(
        &mut self,
        scopes: &Scopes,
        object: ObjectId,
        absent: &Stored,
    ) -> Result<Stored, Error> {
        let Fetched { recent, known, file } = &mut **self.0.get_or_insert_with(|| {
            let recent = Cache::with_weighter(CACHED_LEN, Length);
            Fetched { recent, known: HashMap::default(), file: None }.into()
        });
        let pick = |records: &[Stored]| {
            let index = records.binary_search_by_key(&absent.position(), Stored::position);
            index.ok().map(|index| records[index].clone())
        };
        let found = match (recent.get(&object), known.get_mut(&object), file.as_mut()) {
            (Some(records), ..) => pick(records),
            (_, Some(Some(spilled)), Some(file)) => {
                let entry = spilled
                    .find(file, absent.position())
                    .map_err(BackendError::of_temporary_file)?;
                Stored::parse_all(entry)?.pop()
            }
            (_, earlier, _) => {
                let records: Arc<[Stored]> = bundle::read(scopes, object).await?.into();
                // Without the file, reading is only slower.
                let spilled = earlier.and_then(|_| Spilled::write(file, &records).ok());
                if spilled.is_none() {
                    recent.insert(object, records.clone());
                }
                known.insert(object, spilled);
                pick(&records)
            }
        };
        found.filter(|it| it.hash() == absent.hash()).ok_or(Error::ArchiveAltered { object })
    }
}

impl Spilled {
    fn write(file: &mut Option<File>, records: &[Stored]) -> io::Result<Self> {
        let file = match file {
            Some(file) => file,
            None => file.insert(tempfile::tempfile()?),
        };
        let (start, mut bytes) = (file.seek(SeekFrom::End(0))?, Vec::new());
        for FeedEntry { position, value } in records.iter().map(Stored::to_entry) {
            bytes.extend([position, value.len() as u64].map(u64::to_ne_bytes).as_flattened());
            bytes.extend_from_slice(&value);
        }
        file.write_all(&bytes)?;
        Ok(Self { bytes: start..start + bytes.len() as u64, next: (0, start) })
    }

    fn find(&mut self, file: &mut File, wanted: u64) -> io::Result<Option<FeedEntry>> {
        let mut at = if wanted > self.next.0 { self.next.1 } else { self.bytes.start };
        while at < self.bytes.end {
            let mut head = [[0; 8]; 2];
            file.seek(SeekFrom::Start(at))?;
            file.read_exact(head.as_flattened_mut())?;
            let [position, len] = head.map(u64::from_ne_bytes);
            at += size_of_val(&head) as u64 + len;
            if position == wanted {
                let mut value = vec![0; len as usize];
                file.read_exact(&mut value)?;
                self.next = (wanted, at);
                return Ok(Some(FeedEntry { position, value: value.into() }));
            }
        }
        Ok(None)
    }
}

impl fmt::Debug for Bundles {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Bundles")
    }
}
