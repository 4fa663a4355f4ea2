//! Tokens for links to the console. They soon lose their worth, since a link can end up in a log.

use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::Secret;

const LIFETIME: Duration = Duration::from_secs(24 * 3600);

#[derive(Default)]
pub(super) struct ConsoleTokens(Mutex<Vec<(Secret, Instant)>>);

impl ConsoleTokens {
    pub fn issue(&self) -> String {
        let (token, mut issued) = (super::fresh_token(), self.0.lock());
        issued.retain(|(_, at)| at.elapsed() < LIFETIME);
        issued.push((Secret::new(&token), Instant::now()));
        token
    }

    pub fn accepts(&self, token: &str) -> bool {
        self.0.lock().iter().any(|(issued, at)| issued.is(token) && at.elapsed() < LIFETIME)
    }
}
