//! What callers were told, and what the ledger says. The invariants compare the two.

use crate::restore::{KeyBackup, Recovery};
use crate::script::{PEOPLE, Who};
use shredlog::{HoldId, Receipt};
use std::fmt;

/// A promise of the library.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Invariant {
    /// No acknowledged write is unreadable, unless an erasure that was asked for covers it or a
    /// restore lost it.
    NothingIsLost,
    /// After a complete erasure, no copy of the data opens with the live keys.
    ErasedStaysErased,
    /// Held data is never destroyed.
    HoldsBind,
    /// The chain verifies.
    ChainVerifies,
    /// An act that was acknowledged stays in the ledger, also through a restore.
    ActsLast,
    /// Once the faults end, what is owed is finished and every live scope takes writes.
    Recovers,
}

/// A broken promise.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Violation {
    /// Which.
    pub invariant: Invariant,
    /// How.
    pub detail: String,
}

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {}", self.invariant, self.detail)
    }
}

pub(crate) type Checked = Result<(), Violation>;

/// Returns a [`Violation`] unless the condition holds.
macro_rules! require {
    ($condition:expr, $invariant:ident, $($detail:tt)+) => {
        if !$condition {
            return Err($crate::Invariant::$invariant.broken(format_args!($($detail)+)));
        }
    };
}
pub(crate) use require;

impl Invariant {
    pub(crate) fn broken(self, detail: impl ToString) -> Violation {
        Violation { invariant: self, detail: detail.to_string() }
    }
}

/// Orders beginnings, acknowledgements and backups.
pub(crate) type Moment = u64;

/// A revision for each scope, or 0.
pub(crate) type Lives = [u32; PEOPLE];

/// A key that a write is sealed under. A write that raced an erasure and an allowance may belong to
/// either life.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Seal {
    pub(crate) who: Who,
    pub(crate) earliest: u32,
    pub(crate) latest: u32,
    /// The restored keys lacked it.
    pub(crate) is_lost: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Form {
    Record,
    Value { version: u64, was_under_hold: bool },
}

/// An acknowledged write. Its content is its number.
#[derive(Clone, Debug)]
pub(crate) struct Written {
    pub(crate) number: u64,
    pub(crate) form: Form,
    pub(crate) owner: Seal,
    pub(crate) party: Option<Seal>,
    pub(crate) at: Moment,
}

impl Written {
    pub(crate) fn seals(&self) -> impl Iterator<Item = Seal> {
        [self.owner].into_iter().chain(self.party)
    }
}

/// An act of the lifecycle.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Deed {
    Life(Who, u32),
    Edge { child: Who, parent: Who },
    Hold(HoldId),
    Release(HoldId),
}

impl fmt::Display for Deed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Life(who, life) => write!(f, "life {life} of {who}"),
            Self::Edge { child, parent } => write!(f, "the edge from {child} to {parent}"),
            Self::Hold(_) => f.write_str("a hold"),
            Self::Release(_) => f.write_str("a release"),
        }
    }
}

/// An acknowledged hold that nobody has begun to release.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Binding {
    pub(crate) id: HoldId,
    pub(crate) who: Who,
    pub(crate) life: u32,
    pub(crate) at: Moment,
}

/// The ledger, as far as it was read.
#[derive(Clone, Debug, Default)]
pub(crate) struct Ledger {
    pub(crate) position: u64,
    pub(crate) erased: Lives,
    pub(crate) allowed: Lives,
    pub(crate) is_tenant_erased: bool,
    pub(crate) deeds: Vec<Deed>,
}

impl Ledger {
    /// The newest life, erased or not.
    pub(crate) fn life(&self, who: Who) -> u32 {
        self.erased[who].max(self.allowed[who]).max(1)
    }

    pub(crate) fn is_erased(&self, who: Who) -> bool {
        self.erased[who] == self.life(who)
    }

    /// The earliest life that can still take a write.
    pub(crate) fn writable_life(&self, who: Who) -> u32 {
        if self.is_tenant_erased { u32::MAX } else { self.life(who).max(self.erased[who] + 1) }
    }

    pub(crate) fn has(&self, deed: Deed) -> bool {
        match deed {
            Deed::Life(who, life) => life <= self.life(who),
            _ => self.deeds.contains(&deed),
        }
    }
}

/// An erasure that was seen in the ledger.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Decided {
    pub(crate) who: Who,
    pub(crate) life: u32,
    pub(crate) request: u64,
    pub(crate) at: Moment,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Facts {
    now: Moment,
    pub(crate) ledger: Ledger,
    /// Also those that a restore has lost.
    pub(crate) decided: Vec<Decided>,

    /// The erasures and edges that were asked for, whatever came of them.
    pub(crate) requests: Vec<(u64, Who)>,
    pub(crate) tried_edges: Vec<(Who, Who)>,

    pub(crate) writes: Vec<Written>,
    pub(crate) deeds: Vec<(Deed, Moment)>,
    pub(crate) bindings: Vec<Binding>,
    pub(crate) deferred: Vec<(u64, Who)>,
    pub(crate) cancelled: Vec<(u64, Moment)>,
    pub(crate) receipts: Vec<Receipt>,
    /// The lives that the receipts cover.
    pub(crate) gone: Lives,
    /// The whole tenant's erasure was said to be complete.
    pub(crate) is_tenant_gone: bool,

    /// Those that were taken since the keys were last restored.
    pub(crate) key_backups: Vec<KeyBackup>,
    pub(crate) recovery: Option<Recovery>,
    /// The scopes of which restored keys lacked one.
    pub(crate) lacks_keys: [bool; PEOPLE],
    pub(crate) were_keys_restored: bool,
}

impl Facts {
    pub(crate) fn tick(&mut self) -> Moment {
        self.now += 1;
        self.now
    }

    pub(crate) fn acknowledge(&mut self, deed: Deed) {
        let at = self.tick();
        self.deeds.push((deed, at));
    }

    /// The whole tenant's receipt covers all that was written. A first write that came too late may
    /// leave a key behind, which has sealed nothing.
    pub(crate) fn lose_tenant(&mut self) {
        self.is_tenant_gone = true;
        for Seal { who, earliest, .. } in self.writes.iter().flat_map(Written::seals) {
            self.gone[who] = self.gone[who].max(earliest);
        }
    }

    /// Whether a recorded erasure may cover what is sealed so.
    pub(crate) fn may_be_erased(&self, seal: Seal) -> bool {
        let unmerged = self.recovery.map_or(0, |recovery| recovery.erased[seal.who]);
        self.ledger.is_tenant_erased || self.ledger.erased[seal.who].max(unmerged) >= seal.earliest
    }

    pub(crate) fn must_open(&self, seal: Seal) -> bool {
        !seal.is_lost && !self.may_be_erased(seal)
    }

    /// The newest life that anybody knows of.
    pub(crate) fn known_life(&self, who: Who) -> u32 {
        let life = |(deed, _): &(Deed, _)| match *deed {
            Deed::Life(of, life) if of == who => life,
            _ => 0,
        };
        self.deeds.iter().map(life).fold(self.ledger.life(who), u32::max)
    }

    /// The edges, from child to parent, that were acknowledged before `moment`.
    pub(crate) fn edges(&self, moment: Moment) -> Vec<(Who, Who)> {
        let edge = |&(deed, at): &(Deed, Moment)| match deed {
            Deed::Edge { child, parent } if at < moment => Some((child, parent)),
            _ => None,
        };
        self.deeds.iter().filter_map(edge).collect()
    }

    /// The holds on `who`, and on whatever it is erased with.
    pub(crate) fn holds_over(&self, who: Who) -> impl Iterator<Item = &Binding> {
        let edges = self.edges(Moment::MAX);
        self.bindings.iter().filter(move |hold| family(hold.who, &edges).contains(&who))
    }
}

/// `root`, and all that is erased with it.
pub(crate) fn family(root: Who, edges: &[(Who, Who)]) -> Vec<Who> {
    let mut family = vec![root];
    while let Some(&(child, _)) =
        edges.iter().find(|(child, parent)| family.contains(parent) && !family.contains(child))
    {
        family.push(child);
    }
    family
}
