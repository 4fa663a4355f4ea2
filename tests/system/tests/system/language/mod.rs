//! The workflow language, through real processes.

mod commands;
mod conformance;
mod events;
mod http_calls;
mod http_credentials;
mod restarts;
mod schedules;
