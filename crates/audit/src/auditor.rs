//! What can be checked and proved with the data and a public key. None of it writes.

use crate::tree::{Frontier, Leaves, Source, Tree};
use crate::{Checkpoint, ConsistencyProof, InclusionProof};
use shredlog_journal::{Journal, Verification};
use shredlog_scopes::{Error, PublicKey};
use shredlog_store::View;
use std::sync::Arc;

/// One tenant's data, with the key that should have signed its ledger and its checkpoints.
#[derive(Clone, Debug)]
pub struct Auditor {
    journal: Journal,
    key: PublicKey,
    /// The key that the data names.
    named: PublicKey,
}

/// What [`Auditor::verify`] found.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Audit {
    /// Of the chains.
    pub chains: Verification,
    /// Of the checkpoint and the public key, if they were given.
    pub contradiction: Option<Contradiction>,
}

impl Audit {
    /// Whether nothing was found.
    pub fn is_intact(&self) -> bool {
        self.chains.is_intact() && self.contradiction.is_none()
    }
}

/// How data can differ from what was kept apart from it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Contradiction {
    /// The data names another key than the trusted one.
    #[error(
        "the data names another public key than the given one: it is another tenant's, or was replaced"
    )]
    OtherKey,
    /// The key did not sign the checkpoint.
    #[error(
        "the checkpoint does not carry this key's signature: it was altered, or is another tenant's"
    )]
    BadSignature,
    /// The data has fewer records.
    #[error(
        "the checkpoint covers {covered} records and the data has {found}: the newest were cut \
         off, or the data is an older copy"
    )]
    CutOff {
        /// The checkpoint's size.
        covered: u64,
        /// The length of the feed.
        found: u64,
    },
    /// The data has other records.
    #[error(
        "the first {covered} records are not those that the checkpoint covers: history was \
         rewritten, or rolled back and written to since"
    )]
    Rewritten {
        /// The checkpoint's size.
        covered: u64,
    },
}

impl From<Contradiction> for Error {
    fn from(contradiction: Contradiction) -> Self {
        Self::Unsound(contradiction.to_string())
    }
}

impl Auditor {
    /// Audits `journal` by `key`, which its tenant names.
    pub fn new(journal: Journal, key: PublicKey) -> Self {
        Self { journal, key, named: key }
    }

    /// Goes by a key that was kept apart from the data.
    pub fn trusting(self, key: PublicKey) -> Self {
        Self { key, ..self }
    }

    /// The key that it goes by.
    pub fn public_key(&self) -> PublicKey {
        self.key
    }

    /// Checks every chain, and that the feed starts with the records that `checkpoint` covers. It
    /// reads every record, and trusts no stored part of the tree.
    pub async fn verify(&self, checkpoint: Option<&Checkpoint>) -> Result<Audit, Error> {
        let contradiction = match checkpoint {
            _ if self.key != self.named => Some(Contradiction::OtherKey),
            Some(checkpoint) => self.rebuild(checkpoint, Source::Feed).await?.err(),
            None => None,
        };
        let chains = shredlog_scopes::verify(&self.journal, &self.key).await?;
        Ok(Audit { chains, contradiction })
    }

    /// Proves that `checkpoint` covers the record at `position` of the feed.
    pub async fn prove_record(
        &self,
        position: u64,
        checkpoint: &Checkpoint,
    ) -> Result<InclusionProof, Error> {
        let size = checkpoint.size();
        self.admit(checkpoint).await??;
        if !(1..=size).contains(&position) {
            return Err(Error::NotFound(format!(
                "the checkpoint covers the first {size} records, and positions start at 1"
            )));
        }
        let record = Leaves::new(self.view(), position - 1, position).next_page().await?.remove(0);
        record.check_hash()?;
        for source in [Source::Rows, Source::Feed] {
            let path = self.tree(source).inclusion(size, position - 1).await?;
            let (record, checkpoint) = (record.without_body(&[]), checkpoint.clone());
            let proof = InclusionProof { record, path, checkpoint };
            if proof.check(&self.key).is_ok() {
                return Ok(proof);
            }
        }
        Err(Contradiction::Rewritten { covered: size }.into())
    }

    /// Proves that `later` only adds records to `earlier`.
    pub async fn prove_consistency(
        &self,
        earlier: &Checkpoint,
        later: &Checkpoint,
    ) -> Result<ConsistencyProof, Error> {
        let (old_size, size) = (earlier.size(), later.size());
        self.admit(earlier).await?.and(self.admit(later).await?)?;
        if old_size > size {
            return Err(Error::invalid("the earlier checkpoint is the larger; give it second"));
        }
        for source in [Source::Rows, Source::Feed] {
            let path = match old_size {
                0 => Vec::new(),
                _ => self.tree(source).consistency(size, old_size).await?,
            };
            let proof = ConsistencyProof { old_size, path, checkpoint: later.clone() };
            if proof.check(earlier, &self.key).is_ok() {
                return Ok(proof);
            }
        }
        self.rebuild(earlier, Source::Feed).await??;
        Err(Contradiction::Rewritten { covered: size }.into())
    }

    /// The tree that `checkpoint` signs, if the data has it.
    pub(crate) async fn rebuild(
        &self,
        checkpoint: &Checkpoint,
        source: Source,
    ) -> Result<Result<Frontier, Contradiction>, Error> {
        if let Err(contradiction) = self.admit(checkpoint).await? {
            return Ok(Err(contradiction));
        }
        let covered = checkpoint.size();
        Ok(match self.tree(source).frontier(covered).await {
            Ok(frontier) if frontier.root() == checkpoint.root => Ok(frontier),
            Ok(_) | Err(Error::Damaged(_)) => Err(Contradiction::Rewritten { covered }),
            Err(error) => return Err(error),
        })
    }

    /// Checks the signature, and that the feed is long enough.
    async fn admit(&self, checkpoint: &Checkpoint) -> Result<Result<(), Contradiction>, Error> {
        let (covered, found) = (checkpoint.size(), self.view().feed_len().await?);
        Ok(match checkpoint.check(&self.key) {
            Err(_) => Err(Contradiction::BadSignature),
            Ok(()) if found < covered => Err(Contradiction::CutOff { covered, found }),
            Ok(()) => Ok(()),
        })
    }

    fn view(&self) -> &Arc<dyn View> {
        self.journal.committer().latest()
    }

    fn tree(&self, source: Source) -> Tree<'_> {
        Tree { view: self.view(), source }
    }
}
