//! The workflow language, through real processes.

mod commands;
mod conformance;
mod event_delivery;
mod events;
mod http_bodies;
mod http_calls;
mod http_credentials;
mod http_failures;
mod http_proxy;
mod lone_surrogates;
mod openapi;
mod restarts;
mod schedules;
