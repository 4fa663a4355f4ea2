//! A component that imports an interface of the application's own.

#![cfg(target_family = "wasm")]

wit_bindgen::generate!();
export!(Contacts);

struct Contacts;

impl Guest for Contacts {
    fn find(name: String) -> Option<String> {
        crm::contacts::lookup::email_of(&name)
    }
}
