//! Gives each parameter a type, so that a statement means what it would with the values written into it.
//!
//! The server guesses a parameter's type from the statement alone: `$1 < $2` compares text, and `10 / $1` divides
//! integers. Its guess stands if it suits the value, which is the usual case and costs nothing more. Otherwise the
//! value's own type is declared, as far as the statement allows: a number can still be compared with a text column.

use std::collections::HashMap;

use itertools::Itertools;
use tokio_postgres::error::{DbError, SqlState};
use tokio_postgres::types::Type;
use tokio_postgres::{Client, Statement};

use super::fault::Outcome;
use super::parameters::underlying;
use crate::{SqlValue, check_parameter_count};

/// Prepared forms of one statement that are kept for later rows of a batch.
const KEPT_FORMS: usize = 256;
/// What the server says when types do not fit, or cannot be guessed.
const MISFITS: [SqlState; 7] = [
    SqlState::AMBIGUOUS_FUNCTION,
    SqlState::AMBIGUOUS_PARAMETER,
    SqlState::CANNOT_COERCE,
    SqlState::DATATYPE_MISMATCH,
    SqlState::INDETERMINATE_DATATYPE,
    SqlState::INVALID_TEXT_REPRESENTATION,
    SqlState::UNDEFINED_FUNCTION,
];

/// The statement, or why its parameters cannot have these types.
type Attempt = Result<Statement, tokio_postgres::Error>;

/// What a value asks of its parameter's type.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Wish {
    /// The best first. With none, the server's guess stands.
    types: &'static [Type],
    /// A column of the guessed type would round the value.
    could_be_rounded: bool,
}

const CONTENT: Wish = Wish { types: &[], could_be_rounded: false };

fn is_integer(kind: &Type) -> bool {
    matches!(*kind, Type::INT2 | Type::INT4 | Type::INT8)
}

fn suits(guess: &Type, value: &SqlValue) -> bool {
    match (value, guess) {
        (SqlValue::Null | SqlValue::Text(_), _) | (_, &Type::JSON | &Type::JSONB) => true,
        (SqlValue::Integer(n), &Type::INT2) => i16::try_from(*n).is_ok(),
        (SqlValue::Integer(n), &Type::INT4) => i32::try_from(*n).is_ok(),
        (SqlValue::Integer(_), _) => matches!(*guess, Type::INT8 | Type::NUMERIC),
        (SqlValue::Real(_), _) => matches!(*guess, Type::FLOAT4 | Type::FLOAT8 | Type::NUMERIC),
        (SqlValue::Decimal(_), _) => *guess == Type::NUMERIC,
        (SqlValue::Boolean(_), _) => *guess == Type::BOOL,
        (SqlValue::Blob(_), _) => *guess == Type::BYTEA,
        (SqlValue::Json(_), _) => *guess != Type::TEXT,
    }
}

fn wish(value: &SqlValue, guess: Option<&Type>, writes: bool) -> Wish {
    let guess = guess.map(underlying);
    // A text column would take `bytea`, and hold it in hexadecimal.
    let could_be_respelled = writes && matches!(value, SqlValue::Blob(_));
    if guess.is_some_and(|guess| suits(guess, value) || could_be_respelled) {
        return CONTENT;
    }
    let types: &[Type] = match value {
        SqlValue::Null | SqlValue::Text(_) => &[],
        SqlValue::Boolean(_) => &[Type::BOOL],
        SqlValue::Integer(n) if i32::try_from(*n).is_ok() => &[Type::INT8, Type::INT4],
        SqlValue::Integer(_) => &[Type::INT8],
        SqlValue::Real(_) => &[Type::FLOAT8, Type::NUMERIC],
        SqlValue::Decimal(_) => &[Type::NUMERIC],
        SqlValue::Blob(_) => &[Type::BYTEA],
        // `json` keeps the text as it is, in case it goes into a text column.
        SqlValue::Json(_) if guess.is_some() => &[Type::JSON],
        SqlValue::Json(_) => &[Type::JSONB],
    };
    let could_be_rounded = guess.filter(|_| writes).is_some_and(|guess| match value {
        SqlValue::Real(x) => is_integer(guess) && x.fract() != 0.0,
        SqlValue::Decimal(digits) => {
            let whole = digits.split_once('.').filter(|(_, fraction)| fraction.bytes().all(|digit| digit == b'0'));
            is_integer(guess) && whole.map_or(&**digits, |(whole, _)| whole).parse::<i64>().is_err()
        }
        _ => false,
    });
    Wish { types, could_be_rounded }
}

/// One statement, prepared for the values that it is given.
pub(super) struct Typing<'a> {
    client: &'a Client,
    text: &'a str,
    /// With every type left to the server.
    guessed: Option<Statement>,
    forms: HashMap<Vec<Wish>, Statement>,
    /// The statement is of a kind that can store its parameters.
    writes: bool,
}

impl<'a> Typing<'a> {
    pub async fn new(client: &'a Client, text: &'a str, has_parameters: bool, writes: bool) -> Outcome<Self> {
        let mut typing = Self { client, text, guessed: None, forms: HashMap::new(), writes };
        typing.guessed =
            if has_parameters { typing.attempt(&[]).await?.ok() } else { Some(client.prepare(text).await?) };
        Ok(typing)
    }

    pub async fn prepared_for(&mut self, values: &[SqlValue]) -> Outcome<Statement> {
        let guesses = self.guessed.as_ref().map(Statement::params);
        guesses.map_or(Ok(()), |guesses| check_parameter_count(guesses.len(), values.len()))?;
        let wishes =
            values.iter().enumerate().map(|(index, value)| wish(value, guesses.map(|all| &all[index]), self.writes));
        if let Some(guessed) = self.guessed.as_ref().filter(|_| wishes.clone().all(|wish| wish.types.is_empty())) {
            return Ok(guessed.clone());
        }
        let wishes = wishes.collect_vec();
        if let Some(form) = self.forms.get(&wishes) {
            return Ok(form.clone());
        }
        let form = match &self.guessed {
            Some(guessed) => self.improve(guessed, wishes.clone()).await?,
            None => self.declare(&wishes).await?,
        };
        check_parameter_count(form.params().len(), values.len())?;
        if self.forms.len() == KEPT_FORMS {
            self.forms.clear();
        }
        self.forms.insert(wishes, form.clone());
        Ok(form)
    }

    /// Prepares it in a savepoint, since a refusal would otherwise end the transaction.
    async fn attempt(&self, types: &[Type]) -> Outcome<Attempt> {
        let (opened, prepared, released) = tokio::join!(
            biased;
            self.client.batch_execute("SAVEPOINT windlass_types"),
            self.client.prepare_typed(self.text, types),
            self.client.batch_execute("RELEASE windlass_types"),
        );
        opened?;
        match prepared {
            Err(cause) if cause.code().is_some_and(|state| MISFITS.contains(state)) => {
                self.client.batch_execute("ROLLBACK TO windlass_types; RELEASE windlass_types").await?;
                Ok(Err(cause))
            }
            Err(cause) => Err(cause.into()),
            Ok(prepared) => Ok(released.map(|()| Ok(prepared))?),
        }
    }

    /// Grants all wishes at once: with their best types, or else with their last.
    async fn attempt_all(&self, wishes: &[Wish], for_the_rest: Type) -> Outcome<Attempt> {
        let pick = |wished: Option<&Type>| wished.unwrap_or(&for_the_rest).clone();
        let best = wishes.iter().map(|wish| pick(wish.types.first())).collect_vec();
        let last = wishes.iter().map(|wish| pick(wish.types.last())).collect_vec();
        match self.attempt(&best).await? {
            Err(_) if last != best => self.attempt(&last).await,
            attempt => Ok(attempt),
        }
    }

    /// For a statement whose types the server cannot guess, such as `$1 * $2` or `$1 IS NULL`.
    async fn declare(&self, wishes: &[Wish]) -> Outcome<Statement> {
        match self.attempt_all(wishes, Type::UNKNOWN).await? {
            Err(cause) if wishes.contains(&CONTENT) => {
                Ok(self.attempt_all(wishes, Type::TEXT).await?.or(Err(cause))?)
            }
            attempt => Ok(attempt?),
        }
    }

    /// Grants as many wishes as the statement allows.
    async fn improve(&self, guessed: &Statement, mut wishes: Vec<Wish>) -> Outcome<Statement> {
        for (index, wish) in wishes.iter_mut().enumerate() {
            // With the guess, the server takes the value as it is or refuses it: 1.5 does not become 2.
            if wish.could_be_rounded && self.goes_into_a_column(index).await? {
                *wish = CONTENT;
            }
        }
        if let Ok(form) = self.attempt_all(&wishes, Type::UNKNOWN).await? {
            return Ok(form);
        }
        let mut form = guessed.clone();
        let mut types = vec![Type::UNKNOWN; wishes.len()];
        for (index, wish) in wishes.iter().enumerate() {
            for wished in wish.types {
                types[index] = wished.clone();
                if let Ok(better) = self.attempt(&types).await? {
                    form = better;
                    break;
                }
                types[index] = Type::UNKNOWN;
            }
        }
        Ok(form)
    }

    /// Declares a type that no integer column takes, and sees whether it is an assignment that refuses it.
    async fn goes_into_a_column(&self, index: usize) -> Outcome<bool> {
        let mut types = vec![Type::UNKNOWN; index];
        types.push(Type::POINT);
        let refusal = self.attempt(&types).await?.err();
        Ok(refusal.is_some_and(|cause| cause.as_db_error().and_then(DbError::routine) == Some("transformAssignedExpr")))
    }
}
