//! What a seed sets out to do.

use crate::facts::Facts;
use fastrand::Rng;

pub(crate) const PEOPLE: usize = 3;
const OPS: usize = 14;

/// A scope, by its place in the cast.
pub(crate) type Who = usize;

/// A call to the library.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Op {
    Append {
        owner: Who,
        party: Option<Who>,
    },
    Put(Who),
    Link {
        child: Who,
        parent: Who,
    },
    Read(Who),
    Erase(Who),
    EraseOrDefer(Who),
    EraseAfterGrace(Who),
    Cancel(Who),
    RunDeferred,
    Finish,
    Receipts(Who),
    Allow(Who),
    Hold(Who),
    Release,
    Reclaim,
    BackUpKeys,
    Rotate,
    Reconcile,
    /// Brings the forwarded store or the derived copy up to date.
    CatchUp,
    EraseTenant,
}

impl Op {
    /// Another op in place of one that would now be refused, or do nothing.
    pub(crate) fn fitted(self, facts: &Facts) -> Self {
        let is_erased = |who: &Who| facts.ledger.is_erased(*who);
        let needs_live = match self {
            Self::Append { owner, party } => [owner, party.unwrap_or(owner)],
            Self::Link { child, parent } => [child, parent],
            Self::Put(who) | Self::Hold(who) | Self::EraseAfterGrace(who) => [who; 2],
            Self::Allow(who) if !is_erased(&who) => {
                return (0..PEOPLE).find(is_erased).map_or(Self::Put(who), Self::Allow);
            }
            Self::Cancel(who) => {
                let waiting = facts.deferred.last().map(|(_, root)| *root);
                return waiting.map_or(Self::EraseAfterGrace(who), Self::Cancel);
            }
            _ => return self,
        };
        needs_live.into_iter().find(is_erased).map_or(self, Self::Allow)
    }

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Append { party: None, .. } => "append",
            Self::Append { .. } => "append with a field",
            Self::Put(_) => "put",
            Self::Link { .. } => "link",
            Self::Read(_) => "read",
            Self::Erase(_) => "erase",
            Self::EraseOrDefer(_) => "erase or defer",
            Self::EraseAfterGrace(_) => "erase after grace",
            Self::Cancel(_) => "cancel a deferral",
            Self::RunDeferred => "run deferred",
            Self::Finish => "finish",
            Self::Receipts(_) => "list receipts",
            Self::Allow(_) => "allow",
            Self::Hold(_) => "hold",
            Self::Release => "release",
            Self::Reclaim => "reclaim",
            Self::BackUpKeys => "back up keys",
            Self::Rotate => "rotate",
            Self::Reconcile => "reconcile",
            Self::CatchUp => "catch a copy up",
            Self::EraseTenant => "erase the tenant",
        }
    }
}

/// What comes back from a backup.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Part {
    Data,
    Keys,
    /// The ring, beside a register that was never lost.
    Ring,
    Both,
}

impl Part {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Data => "restore the data",
            Self::Keys => "restore the keys",
            Self::Ring => "restore the ring",
            Self::Both => "restore both",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Cue {
    Start(Op),
    /// For every op that was started.
    Wait,
    BackUpData,
    Restore(Part),
}

/// What a deployment has, or is in for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Setting {
    Plain,
    Forwarded,
    Derived,
    TwoRings,
    /// The whole tenant may be erased.
    Closing,
}

impl Setting {
    pub(crate) const ALL: [Self; 5] =
        [Self::Plain, Self::Forwarded, Self::Derived, Self::TwoRings, Self::Closing];

    /// A lost key would stop a follower for good, or come back from the second ring.
    fn allows(self, cue: Cue) -> bool {
        match (self, cue) {
            (Self::Derived | Self::TwoRings, Cue::Restore(part)) => part == Part::Data,
            (Self::Closing, Cue::Restore(_)) => false,
            _ => true,
        }
    }
}

/// Makes an op about one scope, and perhaps another.
type Choice = fn(Who, Who) -> Op;

/// Each seed dwells on a few sorts of call, since a race needs the same two to meet.
const THEMES: [&[Choice]; 7] = [
    &[append, |a, _| Op::Put(a), |a, _| Op::Read(a), erase, allow, allow, finish],
    &[mention, mention, hold, hold, release, erase, erase, allow, |a, _| Op::Put(a)],
    &[link, link, hold, release, erase, erase, allow, append, |a, _| Op::EraseOrDefer(a)],
    &[grace, grace, cancel, cancel, run_deferred, run_deferred, hold, release, allow, link],
    &[rotate, rotate, |_, _| Op::BackUpKeys, append, erase, allow, |a, _| Op::Receipts(a)],
    &[erase, erase, allow, allow, append, append, link, reclaim, |_, _| Op::Reconcile],
    &[append, mention, |a, _| Op::Put(a), |a, _| Op::Put(a), hold, |a, _| Op::Read(a), erase],
];

const COPYING: &[Choice] =
    &[append, mention, catch_up, catch_up, catch_up, erase, erase, allow, finish, finish, reclaim];
const CLOSING: &[Choice] =
    &[append, mention, hold, hold, release, release, erase, allow, |_, _| Op::EraseTenant];

fn append(owner: Who, _: Who) -> Op {
    Op::Append { owner, party: None }
}

fn mention(owner: Who, party: Who) -> Op {
    Op::Append { owner, party: Some(party) }
}

fn link(child: Who, parent: Who) -> Op {
    Op::Link { child, parent }
}

fn erase(who: Who, _: Who) -> Op {
    Op::Erase(who)
}

fn grace(who: Who, _: Who) -> Op {
    Op::EraseAfterGrace(who)
}

fn cancel(who: Who, _: Who) -> Op {
    Op::Cancel(who)
}

fn run_deferred(_: Who, _: Who) -> Op {
    Op::RunDeferred
}

fn allow(who: Who, _: Who) -> Op {
    Op::Allow(who)
}

fn hold(who: Who, _: Who) -> Op {
    Op::Hold(who)
}

fn release(_: Who, _: Who) -> Op {
    Op::Release
}

fn rotate(_: Who, _: Who) -> Op {
    Op::Rotate
}

fn finish(_: Who, _: Who) -> Op {
    Op::Finish
}

fn reclaim(_: Who, _: Who) -> Op {
    Op::Reclaim
}

fn catch_up(_: Who, _: Who) -> Op {
    Op::CatchUp
}

/// An opening whose steps would seldom come in this order by chance.
fn opening(rng: &mut Rng) -> Vec<Cue> {
    use Cue::{BackUpData, Restore, Wait};
    // Both have a record, and the newcomer has none.
    let (a, newcomer) = (rng.usize(..PEOPLE - 1), PEOPLE - 1);
    let (b, other) = ((a + rng.usize(1..PEOPLE)) % PEOPLE, (a + 1) % newcomer);
    let [erase, hold, back_up, finish, join] =
        [Op::Erase(a), Op::Hold(a), Op::BackUpKeys, Op::Finish, append(newcomer, a)]
            .map(Cue::Start);
    let in_turn = |cues: &[Cue]| Vec::from_iter(cues.iter().flat_map(|cue| [*cue, Wait]));
    match rng.u8(..30) {
        0..3 => [Op::Hold(b), Op::Read(a), Op::Erase(a), mention(a, b)].map(Cue::Start).into(),
        3..6 => [Op::Hold(b), Op::Read(a), Op::Erase(a), mention(b, a)].map(Cue::Start).into(),
        6..8 => vec![BackUpData, hold, hold, Restore(Part::Data), erase, erase, erase],
        8 => vec![BackUpData, erase, finish, Restore(Part::Data), hold, hold],
        9..13 => vec![erase, back_up, back_up, finish, finish, Restore(Part::Keys)],
        // A process that lives on has cached a key that the restore loses.
        13 => in_turn(&[BackUpData, back_up, join, join, Restore(Part::Both), join, join]),
        // Each note of a reclaiming makes the keys' history longer than the repaired one.
        14 => {
            let round = [Op::Erase(a), Op::Reclaim, Op::Allow(a), append(a, b)].map(Cue::Start);
            let erase_other = Cue::Start(Op::Erase(other));
            let restores = [back_up, Restore(Part::Data), erase_other, Restore(Part::Keys)];
            in_turn(&[&[BackUpData], &round.repeat(rng.usize(1..=2))[..], &restores].concat())
        }
        _ => Vec::new(),
    }
}

pub(crate) fn script(rng: &mut Rng) -> (Setting, Vec<Cue>) {
    let theme = |rng: &mut Rng| THEMES[rng.usize(..THEMES.len())];
    let (setting, main) = match rng.u8(..16) {
        0 => (Setting::Forwarded, COPYING),
        1 => (Setting::Derived, COPYING),
        2 => (Setting::Closing, CLOSING),
        3 | 4 => (Setting::TwoRings, theme(rng)),
        _ => (Setting::Plain, theme(rng)),
    };
    let (favourite, bias) = (rng.usize(..PEOPLE), rng.u8(..4));
    let (opening, mut cues) = (opening(rng), Vec::new());
    for _ in opening.iter().filter(|cue| **cue != Cue::Wait).count()..OPS {
        let theme = if rng.u8(..5) == 0 { theme(rng) } else { main };
        let who = if rng.u8(..4) < bias { favourite } else { rng.usize(..PEOPLE) };
        let other = (who + rng.usize(1..PEOPLE)) % PEOPLE;
        cues.push(Cue::Start(theme[rng.usize(..theme.len())](who, other)));
    }
    let mut start = 0;
    for _ in 0..[0, 0, 1, 1, 1, 2][rng.usize(..6)] {
        let part = [Part::Data, Part::Data, Part::Keys, Part::Ring, Part::Both][rng.usize(..5)];
        let mut end = rng.usize((start + cues.len()) / 2..=cues.len());
        cues.insert(end, Cue::Restore(part));
        let data = matches!(part, Part::Data | Part::Both).then_some(Cue::BackUpData);
        for backup in
            data.into_iter().chain((part != Part::Data).then_some(Cue::Start(Op::BackUpKeys)))
        {
            cues.insert(rng.usize(start..=(start + 2 * end) / 3), backup);
            end += 1;
        }
        start = end + 1;
    }
    (setting, opening.into_iter().chain(cues).filter(|cue| setting.allows(*cue)).collect())
}
