//! Running a guest's statement.

use rusqlite::Connection;
use rusqlite::fallible_iterator::FallibleIterator;
use rusqlite::types::ValueRef;

use super::parameters::Slots;
use crate::{Ran, Rows, SqlErrorKind, SqlResult, SqlValue, Statement, add_row, error};

fn column(value: ValueRef<'_>) -> SqlValue {
    match value {
        ValueRef::Null => SqlValue::Null,
        ValueRef::Integer(n) => SqlValue::Integer(n),
        ValueRef::Real(x) => SqlValue::Real(x),
        // SQLite stores any bytes as text.
        ValueRef::Text(bytes) => {
            str::from_utf8(bytes).map_or_else(|_| SqlValue::Blob(bytes.into()), |text| SqlValue::Text(text.into()))
        }
        ValueRef::Blob(bytes) => SqlValue::Blob(bytes.into()),
    }
}

/// A conflict clause or a trigger can roll the transaction back, and statements after that would commit one by one.
pub(super) fn check_still_open(connection: &Connection) -> SqlResult<()> {
    if connection.is_autocommit() {
        Err(error(SqlErrorKind::Invalid, "an earlier statement rolled the transaction back"))
    } else {
        Ok(())
    }
}

pub(super) fn run(connection: &Connection, statement: &Statement, is_writing: bool) -> SqlResult<Ran> {
    check_still_open(connection)?;
    let mut statements = rusqlite::Batch::new(connection, &statement.text);
    let (Some(mut prepared), Ok(None)) = (statements.next()?, statements.next()) else {
        return Err(error(SqlErrorKind::Invalid, "give exactly one statement"));
    };
    if !is_writing && !prepared.readonly() {
        return Ok(Ran::WantsToWrite);
    }
    let slots = Slots::of(&prepared)?;
    let columns = prepared.column_names().map(String::from).collect();
    let (mut rows, mut bytes, mut changed) = (Rows { columns, rows: Vec::new() }, 0, 0);
    for parameters in statement.parameters.iter() {
        slots.bind(&mut prepared, parameters)?;
        let before = connection.total_changes();
        let mut found = prepared.raw_query();
        while let Some(row) = found.next()? {
            if statement.wants_rows {
                let values = (0..rows.columns.len()).map(|index| row.get_ref(index).map(column));
                let values = values.collect::<Result<_, _>>()?;
                add_row(&mut rows, &mut bytes, values)?;
            }
        }
        changed += if connection.total_changes() > before { connection.changes() } else { 0 };
    }
    Ok(Ran::Done { rows, changed, wrote: !prepared.readonly() })
}
