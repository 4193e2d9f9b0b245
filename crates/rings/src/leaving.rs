//! Taking a ring out of service, as its keys move to another. After a crash, each call can be made again.

use crate::{Error, Phase, RingState, SlotRing};
use shredlog_keyring::Roots;

impl SlotRing {
    /// Stops new keys, backups and rotations for a move, or allows them again.
    pub async fn set_leaving(&self, is_leaving: bool) -> Result<RingState, Error> {
        self.update(|state| match state.phase {
            Phase::Open | Phase::Leaving => {
                state.phase = if is_leaving { Phase::Leaving } else { Phase::Open };
                Ok(())
            }
            closed => Err(Error::Closed(closed)),
        })
        .await
    }

    /// Destroys the roots of a ring that is leaving, in their place and in `copies`.
    pub async fn retire_roots(&self, copies: &[&dyn Roots]) -> Result<(), Error> {
        // Retiring in another place than the roots' would succeed, and destroy nothing.
        if self.state().await?.phase == Phase::Leaving {
            self.unlock().await?;
        }
        let state = self.update(|state| {
            match state.phase {
                Phase::Leaving => state.phase = Phase::Retiring,
                Phase::Retiring | Phase::Left => {}
                _ => return Err(Error::Refused("the ring is not being moved")),
            }
            Ok(())
        });
        let state = state.await?;
        for copy in copies {
            for number in state.roots_in(*copy).await? {
                copy.check_only_user(number, &state.ids()).await?;
                copy.retire(number).await?;
            }
        }
        for root in state.roots().filter(|_| state.phase == Phase::Retiring) {
            if self.roots.get(root.number.into()).await?.is_some_and(|key| !root.admits(&key)) {
                return Err(Error::WrongRoot(root.number));
            }
            self.roots.retire(root.number.into()).await?;
        }
        let leave = |state: &mut RingState| {
            (state.phase, state.retiring) = (Phase::Left, None);
            Ok(())
        };
        self.update(leave).await.map(drop)
    }

    /// Removes the slots of a ring whose keys have left.
    pub async fn clear(&self) -> Result<(), Error> {
        match self.state().await?.phase {
            Phase::Left => Ok(self.slots.clear().await?),
            _ => Ok(()),
        }
    }
}
