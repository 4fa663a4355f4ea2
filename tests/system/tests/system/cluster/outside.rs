//! An outside system that keeps instances in the middle of a step for as long as a test likes.

use std::sync::{Arc, Condvar, Mutex};

use serde_json::json;
use windlass_test_support::{Api, Folder, Mock, Received, Reply, eventually};

use super::{add_workflow, count, until_completed};

/// Held calls are numbered from 1, and answered with their number.
pub struct Outside {
    mock: Mock,
    /// How many have come, and up to which number they may be answered.
    state: Arc<(Mutex<(usize, usize)>, Condvar)>,
}

impl Outside {
    /// Adds the workflow `job`. It makes a call that is answered at once and one that is held, and then passes the
    /// answer on to a `child` and, by an event, to an `audit`.
    pub fn with_job(folder: &Folder) -> Self {
        let state = Arc::<(Mutex<(usize, usize)>, Condvar)>::default();
        let shared = state.clone();
        let mock = Mock::start(move |request| {
            if request.path != "/held" {
                return Reply::json(200, "{}");
            }
            let mut calls = shared.0.lock().unwrap();
            calls.0 += 1;
            let number = calls.0;
            drop(shared.1.wait_while(calls, |(_, answered)| *answered < number));
            Reply::json(200, json!({"call": number}))
        });
        let job = r"
- first: {call: http, with: {method: post, endpoint: 'URL/first'}}
- held: {call: http, with: {method: post, endpoint: 'URL/held'}}
- child: {run: {await: false, workflow: {namespace: test, name: child, version: latest}}}
- tell: {emit: {event: {with: {source: 'urn:job', type: done, data: '${ . }'}}}, output: {as: '${ .data }'}}
- rest: {wait: PT0.05S}
";
        folder.write("windlass.toml", "[http]\ntimeout = '10m'\n");
        add_workflow(folder, "job", &job.replace("URL", &mock.url));
        add_workflow(folder, "child", "- keep: {set: '${ . }'}");
        add_workflow(folder, "audit", "- keep: {set: '${ . }'}\nschedule: {on: {one: {with: {type: done}}}}");
        Self { mock, state }
    }

    pub fn url(&self) -> &str {
        &self.mock.url
    }

    pub fn calls_to(&self, path: &str) -> Vec<Received> {
        self.mock.received().into_iter().filter(|call| call.path == path).collect()
    }

    pub fn held(&self) -> usize {
        self.state.0.lock().unwrap().0
    }

    /// Waits until more than `earlier` calls have been held.
    pub fn until_held_beyond(&self, earlier: usize) {
        eventually(&format!("more than {earlier} calls have come"), || (self.held() > earlier).then_some(()));
    }

    pub fn answer_up_to(&self, number: usize) {
        self.state.0.lock().unwrap().1 = number;
        self.state.1.notify_all();
    }

    pub fn answer_all(&self) {
        self.answer_up_to(usize::MAX);
    }

    /// Lets the only job end. Nothing may have come of the first `stale` held calls, and no finished step is repeated.
    pub fn assert_job_ends_without(&self, stale: usize, api: &Api) {
        self.answer_all();
        let output = api.until_status("job", "completed")["output"].take();
        assert!(output["call"].as_u64().unwrap() as usize > stale, "{output}");
        for workflow in ["child", "audit"] {
            until_completed(api, workflow, 1);
            let started = api.get(&format!("/v1/instances?workflow={workflow}")).json(200)["instances"].take();
            assert_eq!(started.as_array().unwrap().len(), 1, "{started}");
            let input = api.until_status(started[0]["id"].as_str().unwrap(), "completed")["input"].to_string();
            assert!(input.contains(&output.to_string()), "{input}");
        }
        let held = self.calls_to("/held");
        assert_ne!(held[0].header("idempotency-key"), "");
        assert!(held.iter().all(|call| call.header("idempotency-key") == held[0].header("idempotency-key")));
        assert!(self.calls_to("/first").iter().all(|call| call.at < held[0].at));
        assert_eq!(count(api, "job", "completed"), Some(1));
    }
}

impl Drop for Outside {
    fn drop(&mut self) {
        self.answer_all();
    }
}
