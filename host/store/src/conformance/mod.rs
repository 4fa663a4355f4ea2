//! The behaviour that every store must have. Each case takes an empty store, and panics if the store fails it.

mod fixture;
mod instances;
mod leases;
mod mail;

use std::sync::Arc;

use futures_util::future::BoxFuture;

use super::Store;

/// One case.
pub type Case = fn(Arc<dyn Store>) -> BoxFuture<'static, ()>;

macro_rules! cases {
    ($($module:ident::$case:ident),* $(,)?) => {
        /// Every case, with its name.
        pub const CASES: &[(&str, Case)] = &[$((stringify!($case), |store| Box::pin($module::$case(fixture::Subject(store))))),*];
    };
}

cases![
    leases::an_id_is_held_until_its_host_is_gone,
    leases::a_former_owner_cannot_commit,
    leases::an_expired_lease_cannot_be_renewed,
    leases::a_restart_takes_its_instances_back_at_once,
    leases::leaving_frees_everything,
    leases::claims_take_what_is_due_in_pages,
    leases::rival_claims_never_share_an_instance,
    leases::a_host_passes_over_what_it_cannot_run,
    instances::a_commit_is_all_or_nothing,
    instances::of_rival_creations_one_succeeds,
    instances::large_values_come_back_whole,
    instances::history_is_read_from_any_index,
    instances::lists_are_paged_filtered_and_counted,
    instances::tenants_are_apart,
    instances::purge_takes_only_what_has_ended,
    instances::a_named_record_changes_only_from_its_version,
    instances::an_export_imports_to_the_same,
    mail::a_letter_makes_an_instance_due,
    mail::a_release_does_not_hide_a_letter,
    mail::a_consumed_letter_stays_a_duplicate_and_a_discarded_one_does_not,
    mail::an_ended_instance_takes_only_a_reviving_letter,
    mail::a_broadcast_reaches_each_subscriber_once,
    mail::a_later_subscriber_gets_retained_events,
    mail::stale_routes_are_refused,
    mail::owners_hear_of_letters,
];
