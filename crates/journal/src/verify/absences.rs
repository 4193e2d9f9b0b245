//! Telling bodies that were taken out on purpose from those that went missing.

use crate::{Finding, Positions, Problem, Record, Verification};
use roaring::RoaringTreemap;

/// What a signed record says of other records' bodies.
#[derive(Clone, Debug)]
pub enum Excuse {
    /// These were taken out.
    Removed(Positions),
    /// These were put back.
    Restored(Positions),
}

pub(crate) type Excuser<'a> = &'a (dyn Fn(&Record) -> Option<Excuse> + Sync);

#[derive(Default)]
pub(super) struct Absences {
    pub(super) found: RoaringTreemap,
    excused: RoaringTreemap,
}

impl Absences {
    /// Nothing can be excused before it is there, so `position` bounds the work.
    pub(super) fn note(&mut self, excuse: Excuse, position: u64) {
        let (Excuse::Removed(positions) | Excuse::Restored(positions)) = &excuse;
        for run in positions.ranges().filter(|run| run.end <= position) {
            match excuse {
                Excuse::Removed(_) => self.excused.insert_range(run),
                Excuse::Restored(_) => self.excused.remove_range(run),
            };
        }
    }

    pub(super) fn report(self, report: &mut Verification) {
        let unexcused = &self.found - &self.excused;
        report.absent = self.found.len() - unexcused.len();
        for position in unexcused.iter().take(Verification::MAX_FINDINGS) {
            report.add(Finding::new(Problem::BodyMissing).at(position));
        }
    }
}
