//! What a call has read, to tell whether a writer that overtook it has changed any of that.

use std::hash::{DefaultHasher, Hash, Hasher};

use rusqlite::Connection;

use super::statements::run;
use crate::{Ran, SqlResult, SqlValue, Statement, row_bytes};

/// How much of statements and their parameters is kept.
const KEPT_BYTES: usize = 1 << 20;
const BYTES_PER_READ: usize = 64;

#[derive(Default)]
pub(super) struct Reads {
    digests: Vec<(Statement, u64)>,
    bytes: usize,
}

fn digest(ran: &SqlResult<Ran>) -> u64 {
    let mut hasher = DefaultHasher::new();
    match ran {
        Ok(Ran::Done { rows, .. }) => {
            rows.columns.hash(&mut hasher);
            rows.rows.iter().flatten().for_each(|value| hash_value(value, &mut hasher));
        }
        Ok(Ran::WantsToWrite) => {}
        Err(error) => error.message.hash(&mut hasher),
    }
    hasher.finish()
}

fn hash_value(value: &SqlValue, hasher: &mut DefaultHasher) {
    std::mem::discriminant(value).hash(hasher);
    match value {
        SqlValue::Null => {}
        SqlValue::Boolean(flag) => flag.hash(hasher),
        SqlValue::Integer(n) => n.hash(hasher),
        SqlValue::Real(x) => x.to_bits().hash(hasher),
        SqlValue::Text(text) | SqlValue::Decimal(text) | SqlValue::Json(text) => text.hash(hasher),
        SqlValue::Blob(bytes) => bytes.hash(hasher),
    }
}

impl Reads {
    pub fn note(&mut self, statement: Statement, ran: &SqlResult<Ran>) {
        if matches!(ran, Ok(Ran::WantsToWrite)) {
            return;
        }
        let parameter_bytes: usize = statement.parameters.iter().map(|row| row_bytes(row)).sum();
        self.bytes = self.bytes.saturating_add(BYTES_PER_READ + statement.text.len() + parameter_bytes);
        if self.bytes <= KEPT_BYTES {
            self.digests.push((statement, digest(ran)));
        }
    }

    /// If so, the call has run just as it would if it began now.
    pub fn still_hold(&self, connection: &Connection) -> bool {
        let holds = |(statement, before): &(Statement, u64)| digest(&run(connection, statement, false)) == *before;
        self.bytes <= KEPT_BYTES && self.digests.iter().all(holds)
    }
}
