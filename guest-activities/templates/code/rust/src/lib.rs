//! The workflow `__name__.welcome`, and the activity that it calls.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use windlass_guest::{Failure, Retry, flow};

windlass_guest::export!(greet);
windlass_guest::workflows!(welcome);

#[derive(Deserialize, Serialize)]
struct Person {
    name: String,
}

#[derive(Deserialize, Serialize)]
struct Greeting {
    greeting: String,
}

fn greet(person: Person) -> Result<Greeting, Failure> {
    Ok(Greeting { greeting: format!("Hello, {}!", person.name) })
}

async fn welcome(person: Person) -> Result<Greeting, Failure> {
    let greeting = flow::call(greet, person).retry(Retry::count(3).exponential()).await?;
    flow::sleep(Duration::from_secs(1)).await?;
    Ok(greeting)
}

#[cfg(test)]
mod tests {
    use windlass_guest::testing::WorkflowTest;

    use super::*;

    #[test]
    fn welcomes_by_name_after_a_second() {
        let run = WorkflowTest::new("__name__", &WORKFLOWS).run("welcome", Person { name: "world".into() });
        assert_eq!(run.output()["greeting"], "Hello, world!");
        assert_eq!(run.elapsed, Duration::from_secs(1));
    }
}
