use foldhash::HashMap;
use shredlog_envelope::{Envelope, EnvelopeError, Place};
use shredlog_scopes::{Error, Named, Scopes};
use shredlog_tenancy::Scope;

/// A value to seal or to open: its scope, its context, and its bytes.
type Cell<'a> = (&'a Scope, &'a [u8], &'a [u8]);

/// Seals and opens values that the caller stores, such as a column of its own table.
///
/// A value opens only under the scope and the context that it was sealed with. The context should
/// say where it belongs, as in `users/17/phone`. Erasing the scope reaches every such value.
#[derive(Clone, Debug)]
pub struct Columns(Scopes);

impl Columns {
    /// The most scopes that one commit notes.
    const SCOPES_PER_COMMIT: usize = 4096;

    /// Values of the tenant that `scopes` belongs to.
    pub fn new(scopes: &Scopes) -> Self {
        Self(scopes.clone())
    }

    /// Seals one value.
    pub async fn seal(
        &self,
        scope: &Scope,
        context: impl AsRef<[u8]>,
        value: impl AsRef<[u8]>,
    ) -> Result<Vec<u8>, Error> {
        self.seal_all(&[(scope, context.as_ref(), value.as_ref())]).await?.remove(0)
    }

    /// Opens one value.
    pub async fn open(
        &self,
        scope: &Scope,
        context: impl AsRef<[u8]>,
        sealed: impl AsRef<[u8]>,
    ) -> Result<Vec<u8>, Error> {
        self.open_all(&[(scope, context.as_ref(), sealed.as_ref())]).await?.remove(0)
    }

    /// Seals each `(scope, context, value)`, and answers for each in order.
    pub async fn seal_all(&self, cells: &[Cell<'_>]) -> Result<Vec<Result<Vec<u8>, Error>>, Error> {
        let ((names, indexes), mut keys) = (self.names(cells), Vec::new());
        for names in names.chunks(Self::SCOPES_PER_COMMIT) {
            keys.extend(self.0.sealing_keys(names).await?);
        }
        let seal = |((_, context, value), index): (&Cell<'_>, usize)| {
            let key = keys[index].as_ref().map_err(Error::clone)?;
            Ok(key.cipher().seal(Place::new("column", context), value))
        };
        Ok(cells.iter().zip(indexes).map(seal).collect())
    }

    /// Opens each `(scope, context, sealed value)`, and answers for each in order.
    pub async fn open_all(&self, cells: &[Cell<'_>]) -> Result<Vec<Result<Vec<u8>, Error>>, Error> {
        let (names, indexes) = self.names(cells);
        let located = self.0.locate(&names).await?;
        let cells: Vec<_> = cells.iter().zip(indexes.iter().map(|&it| located[it].id)).collect();
        let mut opener = located.into_iter().fold(self.0.opener(), |it, scope| it.knowing(scope));
        let opened = opener.open_all(&cells, |pass, ((_, context, sealed), scope)| {
            match Envelope::parse(sealed) {
                Ok(it) if it.scope() == *scope => pass.open(Place::new("column", context), &it),
                Ok(_) => Some(Err(EnvelopeError::NotAuthentic.into())),
                Err(error) => Some(Err(error.into())),
            }
        });
        opened.await
    }

    /// Each scope once, and the index of each cell's scope among them.
    fn names(&self, cells: &[Cell<'_>]) -> (Vec<Named>, Vec<usize>) {
        let (mut names, mut index_of) = (Vec::new(), HashMap::default());
        let index = |(scope, ..): &Cell<'_>| {
            *index_of.entry((*scope).clone()).or_insert_with(|| {
                names.push(self.0.name(scope));
                names.len() - 1
            })
        };
        let indexes = cells.iter().map(index).collect();
        (names, indexes)
    }
}
