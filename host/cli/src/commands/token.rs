//! `token`: create, list and revoke tokens with roles.

use serde::Deserialize;
use serde_json::{Value, json};
use windlass::Time;

use crate::args::Token;
use crate::client::{Client, Route};
use crate::failure::{Failure, Outcome};
use crate::render::{note, safe, say, say_json, table_under, time};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Described {
    id: String,
    name: Option<String>,
    role: String,
    tenant: Option<String>,
    workflows: Option<Vec<String>>,
    activities: Option<Vec<String>>,
    created_at: Time,
    expires_at: Option<Time>,
}

#[derive(Deserialize)]
struct Created {
    token: String,
    #[serde(flatten)]
    about: Described,
}

fn read<'a, T: Deserialize<'a>>(answer: &'a Value) -> Outcome<T> {
    T::deserialize(answer).map_err(|error| Failure::failed(format!("the answer is not windlass's: {error}")))
}

pub async fn token(client: &Client, command: Token, as_json: bool) -> Outcome<()> {
    match command {
        Token::Create { role, name, workflow, activity, expires } => {
            let mut wanted = json!({ "role": role });
            if let Some(name) = name {
                wanted["name"] = name.into();
            }
            if !workflow.is_empty() {
                wanted["workflows"] = workflow.into();
            }
            if !activity.is_empty() {
                wanted["activities"] = activity.into();
            }
            if let Some(expires) = expires {
                wanted["expires"] = expires.to_string().into();
            }
            create(client, &wanted, as_json).await
        }
        Token::List => list(client, as_json).await,
        Token::Revoke { id } => {
            client.delete(Route::new(&["tokens", &id])).await?;
            Ok(if as_json { say_json(&json!({ "revoked": id })) } else { say(format!("revoked {}", safe(&id))) }?)
        }
    }
}

async fn create(client: &Client, wanted: &Value, as_json: bool) -> Outcome<()> {
    let answer: Value = client.post(Route::new(&["tokens"]), wanted.to_string()).await?;
    if as_json {
        return Ok(say_json(&answer)?);
    }
    let Created { token, about } = read(&answer)?;
    say(safe(&token))?;
    let end = about.expires_at.map_or_else(|| "it is revoked".into(), time);
    note(safe(&format!("token {} has the role `{}` until {end}; it cannot be shown again", about.id, about.role)));
    Ok(())
}

async fn list(client: &Client, as_json: bool) -> Outcome<()> {
    let answer: Value = client.get(Route::new(&["tokens"])).await?;
    if as_json {
        return Ok(say_json(&answer["tokens"])?);
    }
    let row = |token: Described| {
        [
            token.id,
            token.name.unwrap_or_default(),
            token.role,
            token.tenant.unwrap_or_default(),
            token.workflows.or(token.activities).unwrap_or_default().join(", "),
            time(token.created_at),
            token.expires_at.map(time).unwrap_or_default(),
        ]
    };
    let tokens: Vec<Described> = read(&answer["tokens"])?;
    let heading = ["ID", "NAME", "ROLE", "TENANT", "ONLY FOR", "CREATED", "EXPIRES"];
    Ok(say(table_under(heading, tokens.into_iter().map(row)))?)
}
