//! The examples that talk to the outside world, with no gateway beside them.

use std::fs;

use serde_json::{Value, json};
use windlass_test_support::{Api, Server, eventually};

use super::callbacks::{FORM, mail_service};
use super::problem;
use super::webhooks::{SECRET, Signer};
use crate::cli::examples::example;
use crate::observing::assert_mentions;

#[test]
fn an_expense_is_approved_by_its_mailed_link() {
    let mail = mail_service();
    let folder = example("approval");
    let mailer = fs::read_to_string(folder.join("mail.yaml")).unwrap();
    let server = folder.write("mail.yaml", mailer.replace("http://127.0.0.1:8025", &mail.url)).serve(&[]);
    server.api.post("/v1/workflows/approval/instances?id=trip", json!({"approver": "finance", "cents": 42})).json(201);

    let sent: Value = serde_json::from_str(&eventually("the mail is sent", || mail.received().pop()).body).unwrap();
    assert_eq!(sent["to"], "finance");
    let link = sent["link"].as_str().unwrap().strip_prefix("http://127.0.0.1:7878").unwrap();
    let browser = Api::new(&server.api.url, "");
    assert_mentions(browser.get(link).text, &["Approve the expense trip, of 42 cents?", ">approve<", ">reject<"]);
    assert_eq!(browser.with("content-type", FORM).post(link, "choice=approve").status, 200);
    assert_eq!(
        server.api.until_status("trip", "completed")["output"],
        json!({"outcome": "approved", "reminded": false})
    );
}

#[test]
fn a_subscription_follows_stripe_answers_its_application_and_waits_for_its_turn() {
    let Some(signer) = Signer::find() else { return };
    let folder = example("subscription");
    let server = Server::start(folder.command(&["serve"]).env("STRIPE_WEBHOOK_SECRET", SECRET));
    let stripe = |id: &str, event_type: &str, object: Value| {
        let body = json!({"id": id, "type": event_type, "data": {"object": object}}).to_string();
        signer.sender(&server, "stripe", SECRET, 0, &body).post("/hooks/stripe", body)
    };
    let subscription = |id: &str, customer: &str| json!({"id": id, "customer": customer});
    let invoice =
        json!({"id": "in_1", "customer": "cus_1", "parent": {"subscription_details": {"subscription": "sub_1"}}});

    let made = server.api.post("/v1/tokens", json!({"role": "start", "workflows": ["subscription"]})).json(201);
    let app = Api::new(&server.api.url, made["token"].as_str().unwrap());
    let state = |id: &str| app.get(&format!("/v1/instances/{id}/queries/state")).json(200);
    let until = |id, status| eventually(status, || Some(state(id)).filter(|state| state["status"] == status));
    let change = |id: &str, plan: &str| {
        let event = json!({"id": id, "source": "/app", "type": "com.example.plan.change", "data": {"plan": plan}});
        app.post("/v1/instances/sub_1/requests?wait=1m", event)
    };

    assert_eq!(stripe("e0", "charge.updated", json!({})).json(200)["ignored"], true);
    for (id, customer) in [("sub_1", "cus_1"), ("sub_2", "cus_1"), ("sub_3", "cus_2")] {
        stripe(id, "customer.subscription.created", subscription(id, customer)).json(202);
    }
    until("sub_3", "active");
    assert_eq!(change("c1", "pro").json(200), json!({"reply": {"plan": "pro", "was": "basic"}}));
    assert_eq!(change("c2", "platinum").json(422)["detail"], "The plans are basic and pro.");

    stripe("e1", "invoice.payment_failed", invoice.clone()).json(202);
    assert_eq!(until("sub_1", "past-due")["plan"], "pro");
    assert_eq!(change("c3", "basic").json(409)["detail"], "Pay the open invoice first.");
    stripe("e2", "invoice.paid", invoice).json(202);
    until("sub_1", "active");

    assert_eq!(app.get("/v1/instances/sub_2").json(200)["waitingFor"][0]["waitsFor"], "queue");
    stripe("e3", "customer.subscription.deleted", subscription("sub_1", "cus_1")).json(202);
    until("sub_2", "active");
    assert_eq!(state("sub_1"), json!({"status": "cancelled", "plan": "pro", "reminders": 0}));
    problem(app.get("/v1/instances"), 403);
}
