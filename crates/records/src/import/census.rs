//! Counts a source's scopes, and finds names that it gives to two of them, in bounded memory.

use foldhash::HashMap;
use shredlog_tenancy::ScopeId;
use std::collections::hash_map::Entry;
use std::fs::File;
use std::io::{self, BufReader, BufWriter, Read, Seek, Write};

/// About 35 MiB. More names than this go through a temporary file, which holds only pseudonyms.
const NAMES_IN_MEMORY: usize = 900_000;

/// What a name leads to, and where it was first seen.
#[derive(Clone, Copy)]
struct Use {
    scope: u64,
    line: u64,
    is_owner: bool,
}

pub(super) struct Census {
    limit: usize,
    uses: HashMap<u64, Use>,
    /// The first few, which is enough to refuse the source.
    clashing_lines: Vec<u64>,
    spilled: Option<(BufWriter<File>, usize)>,
}

impl Default for Census {
    fn default() -> Self {
        let (uses, clashing_lines, spilled) = Default::default();
        Self { limit: NAMES_IN_MEMORY, uses, clashing_lines, spilled }
    }
}

fn short(id: ScopeId) -> u64 {
    u64::from_be_bytes(*id.exact_part().first_chunk().expect("16 bytes"))
}

impl Census {
    pub(super) fn owner(&mut self, scope: ScopeId, line: u64) {
        self.add(short(scope), Use { scope: short(scope), line, is_owner: true });
    }

    pub(super) fn party(&mut self, scope: ScopeId, line: u64) {
        self.add(short(scope), Use { scope: short(scope), line, is_owner: false });
    }

    pub(super) fn alias(&mut self, alias: ScopeId, scope: ScopeId, line: u64) {
        self.add(short(alias), Use { scope: short(scope), line, is_owner: false });
    }

    fn add(&mut self, name: u64, new: Use) {
        match self.uses.entry(name) {
            Entry::Vacant(vacant) => _ = vacant.insert(new),
            Entry::Occupied(known) if known.get().scope == new.scope => {
                known.into_mut().is_owner |= new.is_owner;
            }
            Entry::Occupied(_) if self.clashing_lines.len() < 100 => {
                self.clashing_lines.push(new.line);
            }
            Entry::Occupied(_) => {}
        }
    }

    pub(super) fn bound_memory(&mut self) -> io::Result<()> {
        if self.uses.len() > self.limit { self.spill() } else { Ok(()) }
    }

    fn spill(&mut self) -> io::Result<()> {
        let (file, count) = match &mut self.spilled {
            Some(spilled) => spilled,
            None => self.spilled.insert((BufWriter::new(tempfile::tempfile()?), 0)),
        };
        *count += self.uses.len();
        self.uses.drain().try_for_each(|(name, Use { scope, line, is_owner })| {
            file.write_all(
                [name, scope, line, is_owner.into()].map(u64::to_ne_bytes).as_flattened(),
            )
        })
    }

    /// Reports each line that clashes with an earlier one, and counts the owners.
    pub(super) fn finish(mut self, on_clash: impl FnMut(u64)) -> io::Result<u64> {
        let owners = |census: &mut Self| census.uses.drain().filter(|(_, it)| it.is_owner).count();
        if self.spilled.is_some() {
            self.spill()?;
        }
        let mut total = owners(&mut self);
        if let Some((file, count)) = self.spilled.take() {
            let (mut file, shares) =
                (BufReader::new(file.into_inner()?), count.div_ceil(self.limit));
            for share in 0..shares as u64 {
                file.rewind()?;
                for _ in 0..count {
                    let mut words = [[0; 8]; 4];
                    file.read_exact(words.as_flattened_mut())?;
                    let [name, scope, line, is_owner] = words.map(u64::from_ne_bytes);
                    if name % shares as u64 == share {
                        self.add(name, Use { scope, line, is_owner: is_owner == 1 });
                    }
                }
                total += owners(&mut self);
            }
        }
        self.clashing_lines.sort_unstable();
        self.clashing_lines.into_iter().for_each(on_clash);
        Ok(total as u64)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_census_that_spills_counts_and_finds_what_one_in_memory_does() {
        let id = |n: u64| ScopeId::from_bytes([n as u8; ScopeId::LEN]);
        for limit in [7, NAMES_IN_MEMORY] {
            let mut census = Census { limit, ..Census::default() };
            for line in 0..300 {
                census.owner(id(line % 100), line);
                census.party(id(100 + line % 10), line);
                census.alias(id(200), id(if line == 299 { 2 } else { 1 }), line);
                census.bound_memory().unwrap();
            }
            let mut clashes = Vec::new();
            assert_eq!(census.finish(|line| clashes.push(line)).unwrap(), 100);
            assert_eq!(clashes, [299]);
        }
    }
}
