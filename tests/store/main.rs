//! One contract for every store and coordinator, and then the traps of each.

use testkit::services;

mod common;
mod coordinator;
mod damage;
#[cfg(feature = "services")]
mod etcd;
#[cfg(feature = "services")]
mod etcd_members;
#[cfg(feature = "services")]
mod galera;
mod keys;
#[cfg(feature = "services")]
mod limits;
mod meta;
#[cfg(feature = "services")]
mod mysql;
#[cfg(feature = "services")]
mod network;
mod origin;
#[cfg(feature = "services")]
mod postgres;
#[cfg(feature = "services")]
mod providers;
mod rows;
mod setup;
mod sqlite;
mod sqlite_origin;
mod tags;
mod urls;

/// Makes a test of each function of a module, which is given `$subject`.
macro_rules! tests {
    ($subject:expr, $module:ident: $($test:ident)*) => {$(
        #[tokio::test(flavor = "multi_thread", worker_threads = 2)]
        async fn $test() {
            crate::$module::$test(&$subject).await;
        }
    )*};
}

macro_rules! coordinator_contract {
    ($subject:expr) => {
        tests!($subject, coordinator:
            a_swap_compares_the_whole_value
            one_of_many_rival_swaps_wins
            a_listing_is_sorted_and_keeps_to_its_prefix
            an_entry_expires_or_is_removed
        );
    };
}

macro_rules! sql_contract {
    ($database:expr) => {
        coordinator_contract!($database);
        tests!($database, coordinator: expired_rows_are_purged);
        tests!($database, tags:
            every_part_of_a_row_is_kept
            tags_are_text_and_compare_byte_for_byte
            a_batch_spans_many_statements
            a_large_batch_finds_every_floor_however_few_tags_have_one
            rival_leases_never_overlap
            a_transaction_sees_what_it_waited_for
            the_header_changes_one_transaction_at_a_time
            a_commit_number_belongs_to_its_node
            scans_and_changes_come_in_pages
            a_damaged_row_is_refused_by_name
            a_cancelled_transaction_leaves_nothing_behind
        );
        tests!($database, damage:
            a_lost_table_is_not_made_anew
            an_interrupted_init_can_be_finished
        );
        tests!($database, keys:
            keys_are_kept_byte_for_byte_and_no_two_share_a_number
            only_keys_need_their_table
        );
        tests!($database, origin: every_process_reads_the_same_origin);
        tests!($database, meta:
            the_meta_is_kept_whole_and_sets_the_format
            a_damaged_meta_is_not_taken_for_an_empty_one
            a_transaction_reads_the_identity
            peers_are_read_on_request_and_can_be_removed
            a_swap_can_require_a_nodes_row
        );
        tests!($database, rows:
            a_damaged_row_spoils_no_page
            a_damaged_row_can_be_raised_and_stays_damaged
        );
        tests!($database, setup:
            only_init_creates_a_store
            inits_can_race_and_repeat
            a_newer_format_is_refused
            a_users_table_works_as_it_is
            a_table_needs_its_columns_and_a_unique_key
            a_tag_that_the_collation_confuses_is_refused
            leaf_and_idgen_share_a_row
        );
    };
}

#[cfg(feature = "services")]
macro_rules! network_contract {
    ($database:expr) => {
        tests!($database, meta: a_removed_peer_that_commits_meanwhile_reruns_the_edit);
        tests!($database, rows: locked_rows_are_named_until_they_are_free);
        tests!($database, network:
            a_paused_node_loses_its_locks
            a_commit_without_an_answer_is_not_tried_again
            a_deadlock_is_tried_again
            stuck_reads_hold_up_nothing_else
            serving_needs_only_rights_on_rows
        );
    };
}

mod on_sqlite {
    sql_contract!(crate::services::Database::sqlite());
}

#[cfg(feature = "services")]
mod on_postgres {
    sql_contract!(crate::services::Database::postgres());
    network_contract!(crate::services::Database::postgres());
}

#[cfg(feature = "services")]
mod on_pgbouncer {
    sql_contract!(crate::services::Database::pgbouncer());
}

#[cfg(feature = "services")]
mod on_mysql {
    sql_contract!(crate::services::Database::mysql());
    network_contract!(crate::services::Database::mysql());
}

#[cfg(feature = "services")]
mod on_etcd {
    coordinator_contract!(crate::services::Etcd::start(1));
}
