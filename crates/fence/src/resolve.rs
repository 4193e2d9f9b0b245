//! Getting data keys from the register and the rings: unwrapping, making and healing.

use crate::Error;
use crate::entry::{self, Registered, StoredKey};
use crate::error::contended;
use crate::members::{Member, Members};
use shredlog_envelope::{Fingerprint, KeyBlock, SecretKey, WrappedKey};
use shredlog_keyring::{KeyFailure, KeyName};
use shredlog_tenancy::{Revision, ScopeId};

/// A maker loses the swap only to a key, a fence or a repair, so this is ample.
const MAX_ROUNDS: usize = 8;

/// Asks for the key of one scope revision.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Want {
    pub(crate) scope: ScopeId,
    pub(crate) revision: Revision,
    pub(crate) fingerprint: Option<Fingerprint>,
    pub(crate) epoch: u64,
    envelope_copy: Option<WrappedKey>,
}

impl Want {
    /// Asks for a revision that the caller has just seen to be live. A cached key is served on that
    /// word; any other is checked against the register's fence.
    pub fn new(scope: ScopeId, revision: Revision) -> Self {
        Self { scope, revision, fingerprint: None, epoch: 0, envelope_copy: None }
    }

    /// Says which key data was sealed under, if any was. No other key is then served or made.
    pub fn sealed_under(self, fingerprint: Option<Fingerprint>) -> Self {
        Self { fingerprint, ..self }
    }

    /// Takes a cached key only if it was loaded in this epoch of the caller's store.
    pub fn in_epoch(self, epoch: u64) -> Self {
        Self { epoch, ..self }
    }

    /// Offers an envelope's copy of the wrapped key, in case the register has lost its own.
    pub fn or_from(self, envelope_copy: WrappedKey) -> Self {
        Self { envelope_copy: Some(envelope_copy), ..self }
    }
}

/// Only sealing may make a key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Purpose {
    Open,
    Seal,
}

pub(crate) type Resolved = Result<(KeyBlock, SecretKey), Error>;

/// One want on its way through a round.
struct Attempt<'a> {
    index: usize,
    want: &'a Want,
    entry: Registered,
    stored: StoredKey,
    data_key: Option<SecretKey>,
    /// The key was drawn in this round, and is nobody's until the register has it.
    is_new: bool,
    /// The rings that should get a copy.
    lacking: Vec<&'a Member>,
    /// The entry has copies that the register lacks.
    has_news: bool,
    failure: KeyFailure,
}

impl Attempt<'_> {
    /// An outage in one ring outranks an absence in another, which alone would be an incident.
    fn note(&mut self, failure: KeyFailure) {
        if matches!(self.failure, KeyFailure::Missing | KeyFailure::Mismatch) {
            self.failure = failure;
        }
    }
}

pub(crate) fn explain(scope: ScopeId, failure: KeyFailure) -> Error {
    match failure {
        KeyFailure::Backend(error) => error.into(),
        KeyFailure::Retired { version } => Error::KeyRetired { scope, version },
        _ => Error::KeyMissing { scope },
    }
}

impl Members {
    /// Answers each want, in order. No two may name the same scope.
    pub(crate) async fn resolve(&self, wants: &[Want], purpose: Purpose) -> Vec<Resolved> {
        let mut answers: Vec<Option<Resolved>> = vec![None; wants.len()];
        let mut unanswered = contended();
        for _ in 0..MAX_ROUNDS {
            if answers.iter().any(Option::is_none)
                && let Err(error) = self.round(wants, purpose, &mut answers).await
            {
                unanswered = error;
                break;
            }
        }
        let answers = answers.into_iter().map(|it| it.unwrap_or_else(|| Err(unanswered.clone())));
        let mut answers: Vec<Resolved> = answers.collect();

        // A move may lack a key that nothing is sealed under yet, and destroys the others.
        let doubts = |(want, answer): &(&Want, &mut Resolved)| match answer {
            Ok(_) => {
                want.fingerprint.is_none()
                    && (purpose == Purpose::Seal || !want.scope.is_reserved())
            }
            Err(error) => !matches!(error, Error::Erased(_)),
        };
        let doubtful = Vec::from_iter(wants.iter().zip(&mut answers).filter(doubts));
        if !doubtful.is_empty()
            && let Err(error) = self.service.check_settled(self.tenant).await
        {
            let is_moved = matches!(error, Error::Moved(_));
            let overruled = doubtful.into_iter().filter(|(_, answer)| is_moved || answer.is_ok());
            overruled.for_each(|(_, answer)| *answer = Err(error.clone()));
        }
        answers
    }

    async fn round(
        &self,
        wants: &[Want],
        purpose: Purpose,
        answers: &mut [Option<Resolved>],
    ) -> Result<(), Error> {
        let open: Vec<usize> = (0..wants.len()).filter(|&i| answers[i].is_none()).collect();
        let scopes: Vec<ScopeId> = open.iter().map(|&i| wants[i].scope).collect();
        let entries = entry::read_each(&*self.service.register, self.tenant, &scopes).await?;
        let mut attempts = Vec::new();
        for (index, entry) in open.into_iter().zip(entries) {
            match entry.and_then(|entry| self.begin(index, &wants[index], entry, purpose)) {
                Ok(attempt) => attempts.push(attempt),
                Err(error) => answers[index] = Some(Err(error)),
            }
        }
        self.unwrap_all(&mut attempts).await;
        self.wrap_lacking(&mut attempts).await;

        let changed = || attempts.iter().filter(|attempt| attempt.has_news);
        let swaps: Vec<_> =
            changed().map(|attempt| attempt.entry.to_swap(attempt.want.scope)).collect();
        let stored = match swaps.is_empty() {
            true => Ok(Vec::new()),
            false => self.service.register.swap(self.tenant, swaps).await,
        };
        let (mut swap_results, mut doubtful) = (stored.iter().flatten(), Vec::new());
        for attempt in attempts {
            let lost = attempt.has_news && swap_results.next() != Some(&true);
            if attempt.data_key.is_some() && !(attempt.is_new && (lost || !attempt.has_news)) {
                answers[attempt.index] = Some(Ok(attempt.served()));
                if !lost {
                    continue;
                }
            }
            doubtful.push(attempt);
        }
        self.look_again(doubtful, answers).await?;
        Ok(stored.map(drop)?)
    }

    fn begin<'a>(
        &'a self,
        index: usize,
        want: &'a Want,
        entry: Registered,
        purpose: Purpose,
    ) -> Result<Attempt<'a>, Error> {
        let Want { scope, revision, .. } = *want;
        entry.fence.check(scope, revision)?;
        let may_make = purpose == Purpose::Seal && want.fingerprint.is_none();
        let (stored, data_key) = match (entry.key(revision), want.fingerprint, &want.envelope_copy)
        {
            (Some(stored), ..) if want.fingerprint.is_none_or(|f| f == stored.fingerprint) => {
                (stored.clone(), None)
            }
            (_, Some(fingerprint), Some(copy)) if purpose == Purpose::Open => {
                let copies = self.all.iter().map(|member| (member.name.clone(), copy.clone()));
                (StoredKey { revision, fingerprint, copies: copies.collect() }, None)
            }
            (None, ..) if may_make && revision == entry.fence.revision() => {
                let key = SecretKey::random();
                let fingerprint = Fingerprint::of(&key);
                (StoredKey { revision, fingerprint, copies: Vec::new() }, Some(key))
            }
            // The register has not heard that this revision is allowed.
            (None, ..) if may_make => {
                entry.fence.check(scope, entry.fence.revision())?;
                return Err(Error::KeyMissing { scope });
            }
            _ => return Err(Error::KeyMissing { scope }),
        };
        if entry.bars(stored.fingerprint) {
            return Err(Error::KeyMissing { scope });
        }
        let lacking = self.all.iter().filter(|member| stored.copy_in(&member.name).is_none());
        Ok(Attempt {
            index,
            want,
            lacking: lacking.collect(),
            is_new: data_key.is_some(),
            has_news: false,
            failure: KeyFailure::Missing,
            entry,
            stored,
            data_key,
        })
    }

    /// Asks every healthy ring, which also shows who lacks a key, and a resting one only in need.
    async fn unwrap_all<'a>(&'a self, attempts: &mut [Attempt<'a>]) {
        for (resting, member) in self.healthy_first() {
            let asked = attempts.iter_mut().filter(|a| !(resting && a.data_key.is_some()));
            let (asked, copies): (Vec<_>, Vec<_>) = asked
                .filter_map(|attempt| {
                    let copy = attempt.stored.copy_in(&member.name)?.clone();
                    let name = self.name_of(attempt);
                    Some((attempt, (name, copy)))
                })
                .unzip();
            if asked.is_empty() {
                continue;
            }
            for (attempt, answer) in asked.into_iter().zip(self.unwrap(member, &copies).await) {
                match answer {
                    Ok(key) if Fingerprint::of(&key) == attempt.stored.fingerprint => {
                        attempt.data_key = Some(key);
                    }
                    Ok(_) | Err(KeyFailure::Missing | KeyFailure::Mismatch) => {
                        attempt.lacking.push(member);
                    }
                    Err(failure) => attempt.note(failure),
                }
            }
        }
    }

    /// Wraps new keys in every ring, and heals the rings that lack a registered key. A resting ring
    /// is asked only for a new key that no other took.
    async fn wrap_lacking(&self, attempts: &mut [Attempt<'_>]) {
        for (resting, member) in self.healthy_first() {
            let (asked, keys): (Vec<_>, Vec<_>) = attempts
                .iter_mut()
                .filter(|a| !resting || a.stored.copies.is_empty())
                .filter(|a| a.lacking.iter().any(|lacking| lacking.name == member.name))
                .filter(|a| a.is_new || a.entry.key(a.want.revision) == Some(&a.stored))
                .filter_map(|attempt| {
                    let key = (self.name_of(attempt), attempt.data_key.clone()?);
                    Some((attempt, key))
                })
                .unzip();
            if asked.is_empty() {
                continue;
            }
            if let Err(failure) = self.may_wrap_in(member).await {
                asked.into_iter().for_each(|attempt| attempt.note(failure.clone()));
                continue;
            }
            for (attempt, answer) in asked.into_iter().zip(self.wrap(member, &keys).await) {
                match answer {
                    Ok(wrapped) => {
                        attempt.stored.set_copy(&member.name, wrapped);
                        attempt.entry.set_key(attempt.stored.clone());
                        attempt.has_news = true;
                    }
                    Err(failure) => attempt.note(failure),
                }
            }
        }
    }

    /// Reads the fences again for attempts that failed or lost their swap, since an erasure may
    /// have overtaken them. One that lost to a rival's key stays open for the next round.
    async fn look_again(
        &self,
        doubtful: Vec<Attempt<'_>>,
        answers: &mut [Option<Resolved>],
    ) -> Result<(), Error> {
        if doubtful.is_empty() {
            return Ok(());
        }
        let scopes: Vec<ScopeId> = doubtful.iter().map(|attempt| attempt.want.scope).collect();
        let entries = entry::read(&*self.service.register, self.tenant, &scopes).await?;
        let mut remade = Vec::new();
        for (attempt, entry) in doubtful.into_iter().zip(entries) {
            let Want { scope, revision, .. } = *attempt.want;
            if let Err(erased) = entry.fence.check(scope, revision) {
                remade.extend(attempt.has_news.then(|| self.name_of(&attempt)));
                answers[attempt.index] = Some(Err(erased.into()));
            } else if !attempt.has_news {
                answers[attempt.index] = Some(Err(explain(scope, attempt.failure)));
            }
        }
        // Wrapping may have made a destroyed name again. What it wrapped was never stored, so a
        // failure here leaves an empty key and no way into any data.
        for member in self.all.iter().filter(|_| !remade.is_empty()) {
            _ = member.ring.destroy(&remade).await;
        }
        Ok(())
    }

    fn name_of(&self, attempt: &Attempt<'_>) -> KeyName {
        self.key_name(attempt.want.scope, attempt.want.revision)
    }
}

impl Attempt<'_> {
    fn served(&self) -> (KeyBlock, SecretKey) {
        let (Some(data_key), Some((_, wrapped))) = (&self.data_key, self.stored.copies.first())
        else {
            unreachable!("a key is served only once it was unwrapped, or wrapped and stored");
        };
        let Want { scope, revision, .. } = *self.want;
        (KeyBlock { scope, revision, wrapped: wrapped.clone() }, data_key.clone())
    }
}
