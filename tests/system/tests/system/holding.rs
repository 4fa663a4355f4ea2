//! A mock that keeps requests waiting, so that a test can act while a call is under way.

use std::ops::Deref;
use std::sync::{Arc, OnceLock};

use serde_json::json;
use windlass_test_support::{Mock, Reply, eventually};

/// Answers with `{"path": PATH}`: under `/held` once it is released, and elsewhere at once.
pub struct Holding {
    mock: Mock,
    released: Arc<OnceLock<()>>,
}

impl Holding {
    pub fn start() -> Self {
        let released = Arc::<OnceLock<()>>::default();
        let awaited = released.clone();
        let mock = Mock::start(move |request| {
            if request.path.starts_with("/held") {
                awaited.wait();
            }
            Reply::json(200, json!({"path": request.path}))
        });
        Self { mock, released }
    }

    pub fn until_held(&self, count: usize) {
        let held = || self.paths().iter().filter(|path| path.starts_with("/held")).count();
        eventually("the mock holds the call", || (held() >= count).then_some(()));
    }

    pub fn release(&self) {
        self.released.get_or_init(|| ());
    }

    pub fn paths(&self) -> Vec<String> {
        self.received().into_iter().map(|request| request.path).collect()
    }

    /// The definition of a task that posts its input to `path`.
    pub fn call(&self, path: &str) -> String {
        format!("call: http, with: {{method: post, endpoint: '{}{path}', body: '${{ . }}'}}", self.url)
    }
}

impl Deref for Holding {
    type Target = Mock;

    fn deref(&self) -> &Mock {
        &self.mock
    }
}

impl Drop for Holding {
    fn drop(&mut self) {
        self.release();
    }
}
