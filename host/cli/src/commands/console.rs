//! `console`: a link that signs in to the console.

use serde::Deserialize;
use windlass::Time;
use windlass::service::link_to_console;

use crate::args::DEFAULT_LISTEN;
use crate::client::{Client, Route, service_url};
use crate::failure::Outcome;
use crate::place::Place;
use crate::render::{note, safe, say, say_json, time};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Link {
    code: String,
    tenant: Option<String>,
    expires_at: Time,
    /// Where a running host serves.
    url: Option<String>,
}

pub async fn console(place: &Place, client: &Client, url: Option<&str>) -> Outcome<()> {
    let chosen = url.or(place.global.server.as_deref());
    let chosen = chosen.map(|url| service_url("--url", url)).transpose()?;
    let made: Link = client.post(Route::new(&["sign-in-links"]), String::new()).await?;
    let url = chosen.map(String::from).or(made.url).unwrap_or_else(|| {
        if !place.global.json {
            note("no `windlass serve` is running on this store; if it will listen elsewhere, say where with --url");
        }
        format!("http://{DEFAULT_LISTEN}")
    });
    let link = link_to_console(&url, &made.code);
    if place.global.json {
        return Ok(say_json(&serde_json::json!({"link": link, "tenant": made.tenant, "expiresAt": made.expires_at}))?);
    }
    say(safe(&link))?;
    let holder = made.tenant.map_or("the operator".into(), |name| format!("tenant `{}`", safe(&name)));
    note(format!("it signs in once, as {holder}, until {}", time(made.expires_at)));
    Ok(())
}
