//! Reading the sealed names of scopes, and keeping them out of what outlives an erasure.

use crate::rows::{self, name_key, tag};
use crate::{Error, Located, Opener, Reason, Scopes};
use futures_util::stream::{self, StreamExt, TryStreamExt};
use shredlog_envelope::{Envelope, Place};
use shredlog_store::row::FormatError;
use shredlog_store::{KeyRange, Row};
use shredlog_tenancy::{Scope, ScopeId};

impl Scopes {
    /// A scope's own name and its aliases, as far as they are not erased.
    pub async fn names(&self, scope: ScopeId) -> Result<Vec<Scope>, Error> {
        let names = open_names(&mut self.opener(), &self.name_rows(scope).await?).await?;
        let mut names =
            names.into_iter().filter_map(Result::transpose).collect::<Result<Vec<_>, _>>()?;
        names.sort();
        Ok(names)
    }

    /// Refuses a reason that holds any name of `scope`.
    pub async fn check_hides_names(&self, why: &Reason, scope: &Located) -> Result<(), Error> {
        self.check_each_hides_names(why, &[scope]).await?.remove(0)
    }

    /// Like [`check_hides_names`](Self::check_hides_names) for each, in a few calls for all.
    pub async fn check_each_hides_names(
        &self,
        why: &Reason,
        scopes: &[&Located],
    ) -> Result<Vec<Result<(), Error>>, Error> {
        let mut verdicts = Vec::with_capacity(scopes.len());
        for scopes in scopes.chunks(Self::DECISIONS_PER_STEP) {
            let names = self.names_to_hide(scopes).await?.into_iter();
            verdicts.extend(names.map(|names| why.check_hides_all(&names?)));
        }
        Ok(verdicts)
    }

    /// Each scope's names. A key that cannot be used must not keep its scope from being erased, so
    /// the names under it are left out.
    pub(crate) async fn names_to_hide(
        &self,
        scopes: &[&Located],
    ) -> Result<Vec<Result<Vec<Scope>, Error>>, Error> {
        let rows = self.name_rows_of_each(scopes).await?;
        let mut opened = open_names(&mut self.opener(), &rows.concat()).await?.into_iter();
        let usable = |name| match name {
            Err(Error::KeyMissing { .. } | Error::KeyRetired { .. }) => None,
            name => Result::transpose(name),
        };
        let names_in = |own: &Vec<Row>| {
            // Taken whole first, so that a failure leaves none of them to the next scope.
            let own = Vec::from_iter(opened.by_ref().take(own.len()));
            own.into_iter().filter_map(usable).collect()
        };
        Ok(rows.iter().map(names_in).collect())
    }

    /// Scopes that never had an alias share one read. Each other takes a scan.
    async fn name_rows_of_each(&self, scopes: &[&Located]) -> Result<Vec<Vec<Row>>, Error> {
        let has_aliases =
            |it: &Located| it.state.iter().any(|it| it.aliases > 0 || it.alias_turn > 0);
        let (aliased, plain): (Vec<&Located>, Vec<_>) =
            scopes.iter().partition(|it| has_aliases(it));

        let keys = Vec::from_iter(plain.iter().map(|it| name_key(it.id, it.id)));
        let values = if keys.is_empty() { Vec::new() } else { self.view().get(&keys).await? };
        let row =
            |(key, value): (_, Option<_>)| Vec::from_iter(value.map(|value| Row { key, value }));
        let mut read = keys.into_iter().zip(values).map(row);

        let scans = Vec::from_iter(aliased.iter().map(|it| self.name_rows(it.id)));
        let scanned: Vec<_> =
            stream::iter(scans).buffered(Self::SCANS_IN_FLIGHT).try_collect().await?;
        let mut scanned = scanned.into_iter();

        let rows = |it: &&Located| if has_aliases(it) { scanned.next() } else { read.next() };
        Ok(scopes.iter().filter_map(rows).collect())
    }

    async fn name_rows(&self, scope: ScopeId) -> Result<Vec<Row>, Error> {
        let (mut range, mut rows) =
            (KeyRange::prefix(&rows::key(tag::NAME, &[scope.as_bytes()])), Vec::new());
        while !range.is_empty() {
            rows.extend(self.view().next_page(&mut range).await?);
        }
        Ok(rows)
    }
}

/// The name in each row, or `None` where it is erased.
pub(crate) async fn open_names(
    opener: &mut Opener,
    rows: &[Row],
) -> Result<Vec<Result<Option<Scope>, Error>>, Error> {
    let opened = opener.open_all(rows, |pass, row| match Envelope::parse(&row.value) {
        Ok(envelope) => pass.open(Place::new("name", &row.key), &envelope),
        Err(error) => Some(Err(error.into())),
    });
    let parse = |opened: Result<Vec<u8>, Error>| match opened {
        Ok(text) => {
            let name = str::from_utf8(&text).ok().and_then(|text| text.parse().ok());
            Ok(Some(name.ok_or(FormatError::Unreadable("a scope's name"))?))
        }
        Err(Error::Erased(_)) => Ok(None),
        Err(error) => Err(error),
    };
    Ok(opened.await?.into_iter().map(parse).collect())
}
