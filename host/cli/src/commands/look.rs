//! `list`, `show`, `history` and `query`, which change nothing.

use serde::{Deserialize, Serialize};
use windlass::{HistoryPage, InstancePage, InstanceView, Value, WaitingLetter};

use super::operate::instance_route;
use crate::args::Selection;
use crate::client::{Client, Route};
use crate::failure::Outcome;
use crate::render::{self, count, note, safe, say, say_json};

const LISTED_BY_DEFAULT: usize = 100;

pub async fn list(client: &Client, selector: &Selection, limit: Option<usize>, as_json: bool) -> Outcome<()> {
    let limit = limit.unwrap_or(if as_json { usize::MAX } else { LISTED_BY_DEFAULT });
    let (mut instances, mut after, progress) = (Vec::new(), None, render::Progress::new());
    while instances.len() < limit {
        let route = selector
            .add_to(Route::new(&["instances"]))
            .with("limit", Some((limit - instances.len()).min(1000)))
            .with("after", after);
        let page: InstancePage = client.get(route).await?;
        after = page.next;
        instances.extend(page.instances);
        progress.update(|| count(instances.len(), "instance"));
        if after.is_none() {
            break;
        }
    }
    if as_json {
        say_json(&instances)?
    } else {
        say(render::instance::list(&instances))?
    }
    if after.is_some() {
        note(format!("these are the newest {limit}; --limit shows more"));
    }
    Ok(())
}

pub async fn show(client: &Client, id: &str, as_json: bool) -> Outcome<()> {
    #[derive(Serialize)]
    struct Shown {
        #[serde(flatten)]
        view: InstanceView,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        inbox: Vec<WaitingLetter>,
    }

    let view: InstanceView = client.get(instance_route(id, &[])?).await?;
    // What can be read of a damaged instance is still worth showing.
    let inbox = inbox(client, id).await.unwrap_or_else(|failure| {
        note(format!("warning: its inbox cannot be read: {}", safe(&failure.cause())));
        Vec::new()
    });
    if as_json {
        return Ok(say_json(&Shown { view, inbox })?);
    }

    let mut queries = Vec::new();
    for name in &view.queries {
        let value = client.get(instance_route(id, &["queries", name])?).await;
        queries.push((name.as_str(), value));
    }
    Ok(say(render::instance::full(&view, &queries, &inbox))?)
}

async fn inbox(client: &Client, id: &str) -> Outcome<Vec<WaitingLetter>> {
    #[derive(Deserialize)]
    struct Inbox {
        letters: Vec<WaitingLetter>,
    }
    Ok(client.get::<Inbox>(instance_route(id, &["inbox"])?).await?.letters)
}

pub async fn history(client: &Client, id: &str, full: bool, as_json: bool) -> Outcome<()> {
    let route = instance_route(id, &["history"])?.flag("full", full);
    let describe = if full { render::history::describe_in_full } else { render::history::describe };
    let mut entries = Vec::new();
    let mut from = 0;
    loop {
        let page: HistoryPage = client.get(route.clone().with("from", Some(from))).await?;
        from = page.next();
        let is_last = from >= page.total || page.entries.is_empty();
        if as_json {
            entries.extend(page.entries);
        } else {
            for entry in &page.entries {
                say(format!("{}  {}", entry.at.format("%Y-%m-%dT%H:%M:%S%.3fZ"), describe(entry)))?;
            }
        }
        if is_last {
            return if as_json { Ok(say_json(&entries)?) } else { Ok(()) };
        }
    }
}

pub async fn query(client: &Client, id: &str, name: &str) -> Outcome<()> {
    let value: Value = client.get(instance_route(id, &["queries", name])?).await?;
    Ok(say_json(&value)?)
}
