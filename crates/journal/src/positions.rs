use serde::{Deserialize, Serialize};
use std::ops::Range;

/// Some positions of the feed, as runs: each starts a gap after the end of the one before, or after 0.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Positions(Vec<(u64, u64)>);

impl Positions {
    /// The runs, in ascending order.
    pub fn ranges(&self) -> impl Iterator<Item = Range<u64>> {
        self.0.iter().scan(0u64, |end, &(gap, len)| {
            let start = end.saturating_add(gap);
            *end = start.saturating_add(len);
            Some(start..*end)
        })
    }

    /// How many there are.
    pub fn count(&self) -> u64 {
        self.ranges().map(|run| run.end - run.start).sum()
    }
}

impl FromIterator<u64> for Positions {
    fn from_iter<I: IntoIterator<Item = u64>>(positions: I) -> Self {
        let (mut runs, mut end) = (Vec::new(), 0);
        for position in std::collections::BTreeSet::from_iter(positions) {
            match runs.last_mut() {
                Some((_, len)) if position == end => *len += 1,
                _ => runs.push((position - end, 1)),
            }
            end = position.saturating_add(1);
        }
        Self(runs)
    }
}
