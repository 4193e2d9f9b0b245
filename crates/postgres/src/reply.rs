//! Reading the server's rows. One of another shape means that the schema was altered.

use shredlog_store::{BackendError, Bytes};
use tokio_postgres::Row;
use tokio_postgres::types::FromSql;

pub(crate) fn only(rows: Vec<Row>) -> Result<Row, BackendError> {
    <[Row; 1]>::try_from(rows).map(|[row]| row).map_err(|_| unexpected())
}

pub(crate) fn column<'a, T: FromSql<'a>>(row: &'a Row, index: usize) -> Result<T, BackendError> {
    row.try_get(index).map_err(|_| unexpected())
}

pub(crate) fn bytes(row: &Row, index: usize) -> Result<Bytes, BackendError> {
    column(row, index).map(Bytes::copy_from_slice)
}

pub(crate) fn position(row: &Row, index: usize) -> Result<u64, BackendError> {
    column::<i64>(row, index)?.try_into().map_err(|_| unexpected())
}

fn unexpected() -> BackendError {
    BackendError::damaged("Postgres gave an unexpected answer: the store's schema was altered")
}
