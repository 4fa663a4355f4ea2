//! A customer's plugin for examples/embedding. It calls the application, and says beforehand what it wants.

use serde::{Deserialize, Serialize};
use windlass_guest::{Failure, Want, config, host};

windlass_guest::export!(
    greet;
    wants = [Want::host_function("contacts.get").reason("to look up the customer"), Want::setting("greeting")]
);

#[derive(Deserialize, Serialize)]
struct Customer {
    name: String,
}

#[derive(Deserialize)]
struct Contact {
    email: Option<String>,
}

#[derive(Serialize)]
struct Letter {
    text: String,
    email: Option<String>,
}

fn greet(customer: Customer) -> Result<Letter, Failure> {
    let contact: Contact = host::call("contacts.get", &customer)?;
    let greeting = config::require("greeting")?;
    Ok(Letter { text: format!("{greeting}, {}", customer.name), email: contact.email })
}
