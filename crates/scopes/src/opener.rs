//! Keys for opening, served only under scope rows that were read after the call began.

use crate::rows::ScopeState;
use crate::{Error, Located, Scopes, cores};
use foldhash::HashMap;
use shredlog_envelope::{Cipher, Envelope, Fingerprint, Place, ScopeKey, WrappedKey};
use shredlog_fence::{Fence, Want};
use shredlog_tenancy::{Revision, ScopeId};
use std::sync::Arc;

type Life = (ScopeId, Revision);

const KEPT_CIPHERS: usize = 4;
/// Fewer items are not worth waking another thread for.
const ITEMS_PER_THREAD: usize = 256;

/// Opens the envelopes of one call or one page, and loads their keys in batches. Keeping it for
/// longer would outlast an erasure.
#[derive(Debug)]
pub struct Opener {
    scopes: Scopes,
    /// What the caller has already read of the data.
    rows: HashMap<ScopeId, Option<ScopeState>>,
    fences: HashMap<ScopeId, (Fence, Option<Fingerprint>)>,
    keys: HashMap<Life, Result<Arc<ScopeKey>, Error>>,
}

/// One try at opening envelopes with the keys that are loaded so far.
#[derive(Debug)]
pub struct Pass<'a> {
    keys: &'a HashMap<Life, Result<Arc<ScopeKey>, Error>>,
    /// Some of the keys used, expanded, since a run of records usually shares its owner and its parties.
    ciphers: Vec<(Life, Cipher<'a>)>,
    wanted: HashMap<Life, WrappedKey>,
}

impl Pass<'_> {
    /// Opens an envelope, or gives `None` and notes that its key must be loaded.
    pub fn open(
        &mut self,
        place: Place<'_>,
        envelope: &Envelope<'_>,
    ) -> Option<Result<Vec<u8>, Error>> {
        let life = (envelope.scope(), envelope.revision());
        let index = match self.ciphers.iter().position(|(used, _)| *used == life) {
            Some(index) => index,
            None => match self.keys.get(&life) {
                Some(Ok(key)) => {
                    self.ciphers.truncate(KEPT_CIPHERS - 1);
                    self.ciphers.push((life, key.cipher()));
                    self.ciphers.len() - 1
                }
                Some(Err(error)) => return Some(Err(error.clone())),
                None => {
                    self.wanted.entry(life).or_insert_with(|| envelope.wrapped_key());
                    return None;
                }
            },
        };
        Some(self.ciphers[index].1.open_parsed(place, envelope).map_err(Error::from))
    }
}

impl Scopes {
    /// An opener that has read nothing yet.
    pub fn opener(&self) -> Opener {
        let (rows, fences, keys) = Default::default();
        Opener { scopes: self.clone(), rows, fences, keys }
    }
}

impl Opener {
    /// Saves a read, for a caller that has just located a scope.
    pub fn knowing(mut self, located: Located) -> Self {
        self.rows.insert(located.id, located.state);
        self
    }

    /// Gives each item to `attempt`, and again with more keys for as long as it answers `None`
    /// because [`Pass::open`] did. The answers are in the items' order.
    pub async fn open_all<I: Sync, T: Send>(
        &mut self,
        items: &[I],
        attempt: impl Fn(&mut Pass<'_>, &I) -> Option<T> + Sync,
    ) -> Result<Vec<T>, Error> {
        let mut answers: Vec<Option<T>> = items.iter().map(|_| None).collect();
        // The first item goes alone, since the others usually need its keys and no more.
        for len in [items.len().min(1), items.len()] {
            loop {
                let pass = |(items, answers): (&[I], &mut [Option<T>])| {
                    let mut pass =
                        Pass { keys: &self.keys, ciphers: Vec::new(), wanted: HashMap::default() };
                    let open = items.iter().zip(answers).filter(|(_, it)| it.is_none());
                    open.for_each(|(item, answer)| *answer = attempt(&mut pass, item));
                    pass.wanted
                };
                let shares = items[..len].chunks(ITEMS_PER_THREAD);
                let shares = shares.zip(answers[..len].chunks_mut(ITEMS_PER_THREAD));
                let wanted =
                    HashMap::from_iter(cores::map(shares.collect(), 1, pass).into_iter().flatten());
                if wanted.is_empty() {
                    break;
                }
                self.load(wanted).await?;
            }
        }
        Ok(answers.into_iter().map(|it| it.expect("only a wanted key defers an item")).collect())
    }

    /// Opens one envelope, under whichever scope it names.
    pub async fn open_one(&mut self, place: Place<'_>, sealed: &[u8]) -> Result<Vec<u8>, Error> {
        let envelope = [Envelope::parse(sealed)?];
        self.open_all(&envelope, |pass, envelope| pass.open(place, envelope)).await?.remove(0)
    }

    /// A scope's fence. That of a scope that was never seen is the default one.
    pub async fn fence(&mut self, scope: ScopeId) -> Result<&Fence, Error> {
        self.load_fences(vec![scope]).await?;
        Ok(&self.fences[&scope].0)
    }

    /// The keys that it has opened anything with.
    pub fn keys(&self) -> impl Iterator<Item = &Arc<ScopeKey>> {
        self.keys.values().flatten()
    }

    async fn load(&mut self, wanted: HashMap<Life, WrappedKey>) -> Result<(), Error> {
        self.load_fences(wanted.keys().map(|(scope, _)| *scope).collect()).await?;
        let (mut lives, mut wants) = (Vec::new(), Vec::new());
        for (life @ (scope, revision), copy) in wanted {
            let (fence, fingerprint) = &self.fences[&scope];
            if let Err(erased) = fence.check(scope, revision) {
                self.keys.insert(life, Err(erased.into()));
                continue;
            }
            let fingerprint = fingerprint.filter(|_| revision == fence.revision());
            let want = Want::new(scope, revision).sealed_under(fingerprint).or_from(copy);
            lives.push(life);
            wants.push(want.in_epoch(self.scopes.epoch()));
        }
        let keys = self.scopes.keychain().to_open(wants).await;
        self.keys.extend(lives.into_iter().zip(keys.into_iter().map(|key| Ok(key?))));
        Ok(())
    }

    /// Reads these scopes' fences in one batch, so that [`fence`](Self::fence) need not.
    pub async fn load_fences(&mut self, mut scopes: Vec<ScopeId>) -> Result<(), Error> {
        scopes.sort_unstable();
        scopes.dedup();
        scopes.retain(|scope| !self.fences.contains_key(scope));
        let unread: Vec<_> =
            scopes.iter().copied().filter(|s| !self.rows.contains_key(s)).collect();
        self.rows.extend(unread.iter().copied().zip(self.scopes.states(&unread).await?));

        // Restored data may lack an erasure, or the whole scope. Then the register has the word.
        let (is_behind, mut doubted) = (self.scopes.needs_reconciling(), Vec::new());
        let mut fences = HashMap::default();
        for scope in scopes {
            let state = self.rows.remove(&scope).flatten();
            doubted.extend((is_behind || state.is_none()).then_some(scope));
            fences.insert(scope, state.map(|it| (it.fence, it.fingerprint)).unwrap_or_default());
        }
        if !doubted.is_empty() {
            for (scope, fence) in doubted.iter().zip(self.scopes.keychain().fences(&doubted).await?)
            {
                let (known, fingerprint) = fences.get_mut(scope).expect("it was just added");
                let before = known.revision();
                known.merge(&fence.unwrap_or_default());
                *fingerprint = fingerprint.filter(|_| known.revision() == before);
            }
        }
        self.fences.extend(fences);
        Ok(())
    }
}

/// How opening one stored thing went, for the drill.
#[derive(Clone, Debug)]
pub struct Examined {
    /// The scope that it belongs to, if that can be told.
    pub owner: Option<ScopeId>,
    /// Whether its envelope names another scope than its owner.
    pub is_foreign: bool,
    /// Something that is erased fails as erased.
    pub opened: Result<(), Error>,
}

impl Examined {
    /// For something of `owner`'s, whose envelope is `sealed`.
    pub fn new(owner: Option<ScopeId>, sealed: &[u8], opened: Result<(), Error>) -> Self {
        let named = Envelope::parse(sealed).ok().map(|envelope| envelope.scope());
        let is_foreign = owner.zip(named).is_some_and(|(owner, named)| owner != named);
        Self { owner: owner.or(named), is_foreign, opened }
    }
}
