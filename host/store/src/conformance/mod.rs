//! The behaviour that every store must have. Each case takes an empty store, and panics if the store fails it.

mod claims;
mod commits;
#[doc(hidden)]
pub mod fixture;
mod instances;
mod leases;
mod lists;
mod mail;
mod queues;
mod runs;
mod topics;
#[doc(hidden)]
pub mod transfers;

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::LocalBoxFuture;

use super::Store;

/// A watchdog, not a measure of speed.
const PATIENCE: Duration = Duration::from_secs(120);

/// One case.
pub type Case = fn(Arc<dyn Store>) -> LocalBoxFuture<'static, ()>;

/// Runs every case, each on a store of its own.
///
/// # Panics
/// If any fails, with the names of those that did.
pub async fn check<S: Store>(mut empty_store: impl AsyncFnMut() -> S) {
    let mut failed = Vec::new();
    for (name, case) in CASES {
        let run = AssertUnwindSafe(case(Arc::new(empty_store().await))).catch_unwind();
        if !matches!(tokio::time::timeout(PATIENCE, run).await, Ok(Ok(()))) {
            failed.push(name);
        }
    }
    assert!(failed.is_empty(), "{failed:#?}");
}

macro_rules! cases {
    ($($module:ident::$case:ident),* $(,)?) => {
        /// Every case, with its name.
        pub const CASES: &[(&str, Case)] = &[
            $((stringify!($case), |store| Box::pin($module::$case(fixture::Subject(store))))),*
        ];
    };
}

cases![
    claims::claims_take_what_is_due_in_pages,
    claims::a_claim_ends_at_its_bytes,
    claims::rival_claims_never_share_an_instance,
    claims::a_host_passes_over_what_it_cannot_run,
    claims::a_line_is_served_oldest_first_to_a_host_that_has_room,
    claims::a_blocked_instance_leaves_its_line_for_its_program,
    claims::each_program_and_line_gets_its_share,
    claims::an_instance_that_is_set_aside_holds_nothing_up_and_can_be_removed,
    commits::a_commit_is_all_or_nothing,
    commits::a_summary_says_what_was_committed,
    commits::of_rival_creations_one_succeeds,
    commits::a_refused_commit_does_not_fail_those_beside_it,
    commits::a_guarded_commit_needs_the_version_that_it_was_made_from,
    commits::no_guarded_commit_outlasts_a_write_of_its_record,
    commits::a_commit_after_its_time_is_refused,
    commits::a_repeated_commit_is_told_that_its_instance_has_changed,
    commits::a_named_record_changes_only_from_its_version,
    commits::names_are_listed_by_prefix_in_pages,
    instances::large_values_come_back_whole,
    instances::a_shared_payload_lasts_as_long_as_any_holder,
    instances::the_archive_is_read_on_demand_and_can_stand_for_a_part,
    instances::history_is_read_from_any_index,
    instances::dropped_history_leaves_a_gap_that_readers_cross,
    instances::history_keeps_its_indexes_whatever_is_dropped,
    instances::purge_takes_only_what_has_ended,
    instances::purge_spares_a_run_that_got_a_letter_since_it_was_looked_at,
    instances::a_forced_purge_fences_the_owner,
    leases::an_id_is_held_until_its_host_is_gone,
    leases::a_former_owner_cannot_commit,
    leases::an_expired_lease_cannot_be_renewed,
    leases::a_restart_takes_its_instances_back_at_once,
    leases::leaving_frees_everything,
    leases::an_unowned_instance_can_be_changed_without_a_claim,
    leases::an_instance_whose_owner_has_lapsed_can_be_changed_without_a_claim,
    lists::lists_are_paged_filtered_and_counted,
    lists::instances_of_one_commit_are_each_listed_once,
    lists::an_instance_is_listed_while_it_moves_to_a_new_group,
    lists::labels_follow_each_commit,
    lists::an_error_that_is_counted_among_the_others_can_still_be_chosen,
    lists::tallies_sum_usage_and_count_tags,
    lists::stored_bytes_follow_commits_letters_and_purges,
    lists::tenants_are_apart,
    mail::a_letter_makes_an_instance_due,
    mail::a_release_does_not_hide_a_letter,
    mail::letters_come_in_pages,
    mail::a_kept_letter_and_a_change_that_has_caught_up_never_miss_each_other,
    mail::a_consumed_letter_stays_a_duplicate_and_a_discarded_one_does_not,
    mail::an_ended_instance_takes_only_a_reviving_letter,
    mail::a_full_inbox_takes_only_urgent_letters,
    mail::filed_letters_are_found_by_topic_and_not_claimed,
    mail::a_request_that_nothing_took_in_time_can_be_sent_again,
    mail::an_answer_outlasts_its_deadline_and_its_instance_ending,
    mail::a_request_is_applied_or_withdrawn_and_never_both,
    mail::watchers_hear_of_letters_and_of_what_is_due,
    queues::a_queue_lets_in_a_few_at_a_time_in_order,
    queues::no_member_of_a_queue_overtakes_another,
    queues::a_member_that_is_purged_or_joins_another_queue_makes_room,
    queues::one_commit_can_change_a_member_and_make_room_for_it,
    queues::order_and_limit_hold_over_several_hosts,
    runs::racing_events_start_one_run_and_none_is_lost,
    runs::a_new_run_takes_the_id_and_its_receipts_and_nothing_else,
    runs::only_a_run_at_rest_is_succeeded,
    runs::a_receipt_is_found_while_its_id_changes_hands,
    topics::a_broadcast_reaches_each_subscriber_once,
    topics::a_later_subscriber_gets_retained_events,
    topics::a_subscriber_and_a_retained_event_never_miss_each_other,
    topics::old_broadcasts_are_forgotten_some_at_a_time,
    transfers::an_import_replaces_what_has_its_name,
    transfers::an_import_of_more_of_an_unknown_instance_is_refused,
    transfers::an_export_is_of_one_moment_and_holds_nothing_up,
    transfers::an_export_ends_when_its_reader_has_gone,
    transfers::compacting_changes_nothing,
];
