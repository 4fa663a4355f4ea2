//! Which statements a guest may run, and running them.

use futures_util::{StreamExt, TryStreamExt};
use tokio_postgres::Client;

use super::columns::column;
use super::fault::Outcome;
use super::parameters::Parameter;
use super::typing::Typing;
use crate::{KEY_TABLE, Rows, SqlErrorKind, SqlResult, SqlValue, Statement, add_row, error};

/// The rows of a batch that are prepared for at once, and that are on their way at once.
const PREPARED: usize = 4096;
const PIPELINED: usize = 256;
/// Any other statement could end the transaction or change the session.
const READING: [&str; 6] = ["select", "with", "values", "table", "explain", "show"];
const WRITING: [&str; 15] = [
    "insert", "update", "delete", "merge", "truncate", "call", "do", "lock", "notify", "create", "alter", "drop",
    "comment", "refresh", "analyze",
];

/// The statement's first word, after comments and brackets.
fn keyword(mut text: &str) -> String {
    let mut depth = 0_usize;
    loop {
        text = match text.as_bytes() {
            [b'/', b'*', ..] => {
                depth += 1;
                &text[2..]
            }
            [b'*', b'/', ..] if depth > 0 => {
                depth -= 1;
                &text[2..]
            }
            [_, ..] if depth > 0 => &text[text.ceil_char_boundary(1)..],
            [b'-', b'-', ..] => text.split_once(['\n', '\r']).map_or("", |(_, rest)| rest),
            [first, ..] if first.is_ascii_whitespace() || *first == b'(' => &text[1..],
            _ => {
                return text
                    .chars()
                    .take_while(char::is_ascii_alphabetic)
                    .take(20)
                    .collect::<String>()
                    .to_ascii_lowercase();
            }
        };
    }
}

/// Whether the statement is of a kind that always writes. One of another kind may yet call a function that does.
pub(super) fn plainly_writes(text: &str) -> SqlResult<bool> {
    let keyword = keyword(text);
    let writes = WRITING.contains(&keyword.as_str());
    let is_known = writes || READING.contains(&keyword.as_str());
    if !is_known || text.to_ascii_lowercase().contains(KEY_TABLE) {
        let message = format!(
            "this `{}` statement is not known or not allowed: transactions, session settings, COPY, grants and the \
             key table are the host's",
            keyword.to_uppercase()
        );
        return Err(error(SqlErrorKind::Denied, message));
    }
    Ok(writes)
}

/// Its rows if they are wanted, and otherwise how many it changed. What it prepares is closed when it returns.
pub(super) async fn execute(client: &Client, statement: &Statement) -> Outcome<(Rows, u64)> {
    let has_parameters = statement.parameters.iter().any(|row| !row.is_empty());
    let can_store = !["select", "values"].contains(&keyword(&statement.text).as_str());
    let mut typing = Typing::new(client, &statement.text, has_parameters, can_store).await?;
    let mut rows = Rows { columns: Vec::new(), rows: Vec::new() };
    if !statement.wants_rows {
        let mut changed = 0;
        for part in statement.parameters.chunks(PREPARED) {
            changed += count_changes(client, &mut typing, part).await?;
        }
        return Ok((rows, changed));
    }
    let mut bytes = 0;
    for values in statement.parameters.iter() {
        let prepared = typing.prepared_for(values).await?;
        rows.columns = prepared.columns().iter().map(|column| column.name().into()).collect();
        let mut found = std::pin::pin!(client.query_raw(&prepared, values.iter().map(Parameter)).await?);
        while let Some(row) = found.try_next().await? {
            let values = (0..row.len()).map(|index| column(&row, index)).collect::<SqlResult<_>>()?;
            add_row(&mut rows, &mut bytes, values)?;
        }
    }
    Ok((rows, 0))
}

async fn count_changes(client: &Client, typing: &mut Typing<'_>, rows: &[Vec<SqlValue>]) -> Outcome<u64> {
    let mut executions = Vec::new();
    for values in rows {
        let prepared = typing.prepared_for(values).await?;
        executions.push(async move { client.execute_raw(&prepared, values.iter().map(Parameter)).await });
    }
    let mut executions = futures_util::stream::iter(executions).buffered(PIPELINED);
    let mut changed = 0;
    while let Some(count) = executions.try_next().await? {
        changed += count;
    }
    Ok(changed)
}

#[cfg(test)]
mod tests {
    use super::keyword;

    #[test]
    fn comments_hide_no_keyword() {
        assert_eq!(keyword("-- select\r /* a /* select */ é */ ( COMMIT"), "commit");
        assert_eq!(keyword("; commit"), "");
    }
}
