//! What changes the origin of a SQLite store, and what leaves it alone.

use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use idgen::store::sql::SqlStore;
use idgen::store::{Coordinator, Scope, Store, TxState};
use tempfile::TempDir;

use crate::common::*;
use crate::origin::{changed_facts, record_origin};
use crate::services::Database;

const HISTORY: &str = "history of commits";
const TALLY: &str = ".ids.db-commits";

fn beside(database: &Database, name: &str) -> PathBuf {
    Path::new(&database.name).with_file_name(name)
}

async fn in_use(database: &Database) -> Arc<SqlStore> {
    let store = init(database).await;
    record_origin(&store).await;
    lease(&store, &["a"], 1).await.unwrap();
    store
}

async fn reopened(database: &Database) -> Vec<String> {
    changed_facts(&open(&database.url()).await.unwrap()).await
}

fn back_up(database: &Database) -> PathBuf {
    let backup = beside(database, "backup");
    database.sql(&format!("VACUUM INTO '{}'", backup.display()));
    backup
}

#[tokio::test]
async fn upkeep_and_other_writers_change_nothing() {
    let database = Database::sqlite();
    let (store, peer) = (in_use(&database).await, init(&database).await);
    lease(&peer, &["a"], 1).await.unwrap();
    drop(peer);
    // An idgen that keeps no history writes like this.
    database.sql("UPDATE IdGen SET max_id = max_id + 1; VACUUM; PRAGMA wal_checkpoint(TRUNCATE)");
    fs::set_permissions(&database.name, Permissions::from_mode(0o640)).unwrap();
    assert_eq!(lease(&store, &["a"], 1).await.unwrap(), [4]);
    assert!(changed_facts(&store).await.is_empty());
    drop(store);
    assert!(reopened(&database).await.is_empty());
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn rival_writers_and_their_checkpoints_change_nothing() {
    let database = Database::sqlite();
    let first = in_use(&database).await;
    let write = |store: Arc<SqlStore>| {
        tokio::spawn(async move {
            for _ in 0..400 {
                lease(&store, &["a"], 1).await.unwrap();
            }
        })
    };
    let rivals = [write(first.clone()), write(init(&database).await)];
    for rival in rivals {
        rival.await.unwrap();
    }
    assert!(changed_facts(&first).await.is_empty());
}

#[tokio::test]
async fn only_a_closed_file_can_do_without_its_tally() {
    let database = Database::sqlite();
    drop(in_use(&database).await);
    fs::remove_file(beside(&database, TALLY)).unwrap();
    let store = open(&database.url()).await.unwrap();
    lease(&store, &["a"], 1).await.unwrap();
    assert!(changed_facts(&store).await.is_empty());
    fs::remove_file(beside(&database, TALLY)).unwrap();
    assert_eq!(changed_facts(&store).await, [HISTORY]);
}

#[tokio::test]
async fn the_tally_of_an_earlier_run_does_not_vouch_for_a_later_one() {
    let database = Database::sqlite();
    drop(in_use(&database).await);
    let earlier = fs::read(beside(&database, TALLY)).unwrap();
    let store = open(&database.url()).await.unwrap();
    lease(&store, &["a"], 1).await.unwrap();
    fs::write(beside(&database, TALLY), earlier).unwrap();
    assert_eq!(changed_facts(&store).await, [HISTORY]);
}

#[tokio::test]
async fn a_backup_over_the_same_file_begins_one_new_history() {
    let database = Database::sqlite();
    drop(in_use(&database).await);
    let backup = back_up(&database);
    // A claim is as much a bound as a lease is.
    let store = open(&database.url()).await.unwrap();
    let guard = Default::default();
    assert!(store.swap(&guard, "worker", None, "1").await.unwrap());
    drop(store);
    let inode = fs::metadata(&database.name).unwrap().ino();
    fs::copy(backup, &database.name).unwrap();
    assert_eq!(fs::metadata(&database.name).unwrap().ino(), inode);

    let store = open(&database.url()).await.unwrap();
    let first = look(&store, Scope::default()).await.unwrap().origin;
    assert_eq!(changed_facts(&store).await, [HISTORY]);
    lease(&store, &["a"], 1).await.unwrap();
    drop(store);
    fs::remove_file(beside(&database, TALLY)).unwrap();
    let store = open(&database.url()).await.unwrap();
    assert_eq!(look(&store, Scope::default()).await.unwrap().origin, first);
}

#[tokio::test]
async fn a_backup_under_a_log_that_is_up_to_date_is_noticed() {
    let database = Database::sqlite();
    let store = in_use(&database).await;
    let checkpoint = || database.sql("PRAGMA wal_checkpoint(TRUNCATE)");
    let copy = |from: &Path, to: &Path| {
        // To close the file in this process would release SQLite's locks on it.
        let status = std::process::Command::new("cp").args([from, to]).status();
        assert!(status.unwrap().success());
    };
    let (file, backup) = (Path::new(&database.name), beside(&database, "backup"));
    checkpoint();
    copy(file, &backup);
    lease(&store, &["a"], 1).await.unwrap();
    checkpoint();
    lease(&store, &["b"], 1).await.unwrap();
    copy(&backup, file);
    assert_eq!(changed_facts(&store).await, [HISTORY]);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_commit_to_a_file_that_was_replaced_is_no_commit() {
    let (database, elsewhere) = (Database::sqlite(), TempDir::new().unwrap());
    let store = in_use(&database).await;
    let backup = back_up(&database);
    let edit = |tx: &mut TxState| row(&mut tx.rows[0]).max_id += 100;
    let held = Held::start(&store, "a", edit).await;
    fs::rename(&database.name, elsewhere.path().join("old")).unwrap();
    fs::rename(backup, &database.name).unwrap();
    unavailable(held.finish().await, "replaced");

    // The old file's log is still at its path, and must not be applied to the new file.
    assert_eq!(store.count().await, Ok(1));
    assert_eq!(max_id(&store, "a").await, Some(1));
    assert_eq!(changed_facts(&store).await, ["file"]);
}

#[tokio::test]
async fn a_reader_that_holds_the_log_back_stops_no_lease() {
    let database = Database::sqlite();
    drop(in_use(&database).await);
    let (store, reader) = (open(&database.url()).await.unwrap(), database.session());
    reader.sql("BEGIN; SELECT * FROM IdGen");
    assert_eq!(lease(&store, &["a"], 1).await.unwrap(), [2]);
    reader.sql("COMMIT");
    lease(&store, &["a"], 1).await.unwrap();

    let copy = Database::sqlite();
    fs::copy(&database.name, &copy.name).unwrap();
    assert_eq!(copy.sql("SELECT max_id FROM IdGen"), [["3"]]);
}
