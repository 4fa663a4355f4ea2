//! Workflows call these functions as `__name__.FUNCTION`.

use serde::{Deserialize, Serialize};
use windlass_guest::Failure;

windlass_guest::export!(greet);

#[derive(Deserialize)]
struct Person {
    name: String,
}

#[derive(Serialize)]
struct Greeting {
    greeting: String,
}

fn greet(person: Person) -> Result<Greeting, Failure> {
    Ok(Greeting { greeting: format!("Hello, {}!", person.name) })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn greets_by_name() {
        assert_eq!(greet(Person { name: "world".into() }).unwrap().greeting, "Hello, world!");
    }
}
