//! Opening and closing scopes, and declaring one erased with another.

use crate::apply::edge_key;
use crate::rows::tag;
use crate::{Act, Actor, Decisions, Error, Located, Reason, Scopes};
use shredlog_tenancy::{Scope, Timestamp};
use std::collections::HashMap;

impl Scopes {
    /// Opens a new scope, or a closed one again. `since` dates it, in the past; otherwise it keeps the
    /// date that it has. It says whether anything changed.
    pub async fn open_scope(
        &self,
        scope: &Scope,
        since: Option<Timestamp>,
        actor: Actor,
    ) -> Result<bool, Error> {
        let by = &self.prepare_act(scope, since, actor)?;
        self.make_known(scope).await?;
        let choose = move |it: Located| async move {
            let state = it.live_state(scope)?;
            let since = since.unwrap_or(state.opened_at);
            let act = Act::Open { turn: state.phase_turn + 1, since };
            let changes = state.closed_at.is_some() || since != state.opened_at;
            Ok(changes.then(|| self.decision(act, it.life(scope.kind()), by)))
        };
        Ok(self.act(self.name(scope).id, choose).await?.1.is_some())
    }

    /// Closes a scope, now or as of `since`. It takes no writes until it is opened again. Without
    /// `since`, one that is closed keeps its date. It says whether anything changed.
    pub async fn close_scope(
        &self,
        scope: &Scope,
        since: Option<Timestamp>,
        actor: Actor,
    ) -> Result<bool, Error> {
        self.close_scopes(&[(scope.clone(), since)], actor).await?.remove(0)
    }

    /// Like [`close_scope`](Self::close_scope) for each, in one commit per thousand. One that cannot
    /// be closed does not stop the others. Of two dates for one scope, the later in the list stands.
    pub async fn close_scopes(
        &self,
        mut asked: &[(Scope, Option<Timestamp>)],
        actor: Actor,
    ) -> Result<Vec<Result<bool, Error>>, Error> {
        let mut ends = Vec::with_capacity(asked.len());
        while !asked.is_empty() {
            let step = &asked[..asked.len().min(Self::DECISIONS_PER_STEP)];
            let done = self.close_until_one_repeats(step, &actor).await?;
            asked = &asked[done.len()..];
            ends.extend(done);
        }
        Ok(ends)
    }

    /// A scope's second date must be decided on the state that its first leaves.
    async fn close_until_one_repeats(
        &self,
        asked: &[(Scope, Option<Timestamp>)],
        actor: &Actor,
    ) -> Result<Vec<Result<bool, Error>>, Error> {
        let names = Vec::from_iter(asked.iter().map(|(scope, _)| self.name(scope)));
        for _ in 0..Self::MAX_ATTEMPTS {
            self.check_reconciled().await?;
            let (mut decisions, mut dates, mut ends) =
                (Decisions::default(), HashMap::new(), Vec::new());
            for ((scope, since), it) in asked.iter().zip(self.locate(&names).await?) {
                match dates.get(&it.id) {
                    Some(date) if date == since => ends.push(Ok(false)),
                    Some(_) => break,
                    None => {
                        let end = self.add_closing(&mut decisions, scope, &it, *since, actor);
                        dates.extend((end == Ok(true)).then_some((it.id, *since)));
                        ends.push(end);
                    }
                }
            }
            if self.decide_and_tell(decisions).await?.is_some() {
                return Ok(ends);
            }
        }
        Err(Error::contended())
    }

    fn add_closing(
        &self,
        decisions: &mut Decisions,
        scope: &Scope,
        found: &Located,
        since: Option<Timestamp>,
        actor: &Actor,
    ) -> Result<bool, Error> {
        let by = self.prepare_act(scope, since, actor.clone())?;
        let state = found.live_state(scope)?;
        let since = since.or(state.closed_at).unwrap_or(self.now());
        if state.closed_at == Some(since) {
            return Ok(false);
        }
        let act = Act::Close { turn: state.phase_turn + 1, since };
        decisions.add(self.decision(act, found.life(scope.kind()), &by), Some(state.clone()))?;
        Ok(true)
    }

    /// Declares, for good, that `scope` is erased whenever `with` is. `with` must be known and live.
    /// It says whether the edge is new.
    pub async fn link_scope(
        &self,
        scope: &Scope,
        with: &Scope,
        actor: Actor,
    ) -> Result<bool, Error> {
        let by = &self.prepare_act(scope, None, actor)?;
        by.check_hides(with)?;
        let parent = &self.locate_one(with).await?;
        let kind = &parent.live_state(with)?.kind;
        let name = self.name(scope);
        if self.locate(std::slice::from_ref(&name)).await?[0].state.is_none()
            && let count @ 1.. = self.case_variants(&name).await?.len()
        {
            return Err(Error::CaseVariants { count });
        }
        self.make_known(scope).await?;
        let choose = move |child: Located| async move {
            child.check_live()?;
            if child.id == parent.id {
                return Err(Error::invalid("a scope cannot be declared erased with itself"));
            }
            let edge = self.view().get_one(edge_key(tag::CHILD, parent.id, child.id)).await?;
            let act = Act::Link { with: parent.id, kind: kind.clone() };
            Ok(edge.is_none().then(|| self.decision(act, child.life(scope.kind()), by)))
        };
        Ok(self.act(self.name(scope).id, choose).await?.1.is_some())
    }

    fn prepare_act(
        &self,
        scope: &Scope,
        since: Option<Timestamp>,
        actor: Actor,
    ) -> Result<Reason, Error> {
        if since.is_some_and(|since| since > self.now()) {
            return Err(Error::invalid("the date is in the future"));
        }
        Reason::unstated_about(actor, scope)
    }

    /// Gives a scope that was never seen its key, and stores its name.
    pub async fn make_known(&self, scope: &Scope) -> Result<(), Error> {
        let name = [self.name(scope)];
        if self.locate(&name).await?[0].state.is_none() {
            self.sealing_keys(&name).await?.remove(0)?;
        }
        Ok(())
    }
}
