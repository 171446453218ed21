//! The traps of SQLite.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use idgen::store::Scope;
use idgen::store::sql::SqlStore;
use rustix::thread::{CapabilitySet, capabilities, set_capabilities};

use crate::common::*;
use crate::services::Database;

#[tokio::test]
async fn init_alone_makes_the_files_and_keeps_them_private() {
    let database = Database::sqlite();
    refused(open(&database.url()).await, &["no such file"]);
    assert!(!Path::new(&database.name).exists());
    let store = init(&database).await;
    lease(&store, &["a"], 1).await.unwrap();
    for suffix in ["", "-wal", "-shm"] {
        let mode = fs::metadata(format!("{}{suffix}", database.name))
            .unwrap()
            .permissions()
            .mode();
        assert_eq!(mode & 0o777, 0o600, "{suffix}");
    }
    assert!(
        database
            .session()
            .try_sql("UPDATE IdGen SET max_id = 9223372036854775807 + max_id")
            .is_err()
    );
}

#[tokio::test]
async fn commits_are_synced_to_a_write_ahead_log() {
    let database = Database::sqlite();
    let store = init(&database).await;
    database.sql(
        "CREATE TABLE seen (level); CREATE TRIGGER spy AFTER INSERT ON IdGen
         BEGIN INSERT INTO seen SELECT synchronous FROM pragma_synchronous; END",
    );
    lease(&store, &["a"], 1).await.unwrap();
    assert_eq!(
        database.sql("SELECT level FROM seen; PRAGMA journal_mode"),
        [["2"], ["wal"]]
    );

    let log = || fs::read(format!("{}-wal", database.name)).unwrap().len();
    let before = log();
    look(
        &store,
        Scope {
            lock_meta: true,
            ..scope(&tags(&["a", "b"]))
        },
    )
    .await
    .unwrap();
    assert_eq!(log(), before);
}

#[tokio::test]
async fn a_commit_that_fails_is_an_error() {
    let database = Database::sqlite();
    database.sql(
        "CREATE TABLE allowed (id INTEGER PRIMARY KEY); INSERT INTO allowed VALUES (1);
         CREATE TABLE IdGen (tag text PRIMARY KEY, max_id bigint REFERENCES allowed \
          DEFERRABLE INITIALLY DEFERRED, step int)",
    );
    let store = init(&database).await;
    lease(&store, &["a"], 1).await.unwrap();
    refused(lease(&store, &["a"], 1).await, &["FOREIGN KEY"]);
    assert_eq!(max_id(&store, "a").await, Some(1));
}

#[tokio::test]
async fn a_counter_that_became_a_float_or_text_is_damage() {
    let database = Database::sqlite();
    database.sql(
        "CREATE TABLE IdGen (tag text PRIMARY KEY, max_id bigint, step int);
         INSERT INTO IdGen VALUES ('float', 9223372036854775807 + 1, 1), ('text', 'many', 1)",
    );
    let store = init(&database).await;
    for name in ["float", "text"] {
        refused(lease(&store, &[name], 1).await, &[name, "not an integer"]);
    }
}

#[tokio::test]
async fn a_damaged_file_is_refused_and_left_alone() {
    let database = Database::sqlite();
    let junk = "not a database ".repeat(1000);
    fs::write(&database.name, &junk).unwrap();
    refused(
        open(&database.url()).await,
        &[&database.name, "damaged", "backup"],
    );
    refused(
        SqlStore::init(&settings(&database.url())).await,
        &["damaged"],
    );
    assert_eq!(fs::read_to_string(&database.name).unwrap(), junk);
}

#[tokio::test]
async fn an_unwritable_folder_or_file_is_refused() {
    // Root may write anywhere. This thread gives that up, for itself and the threads it starts.
    let mut rights = capabilities(None).unwrap();
    rights.effective = CapabilitySet::empty();
    set_capabilities(None, rights).unwrap();
    let set_mode =
        |path: &Path, mode| fs::set_permissions(path, Permissions::from_mode(mode)).unwrap();

    let (source, database) = (Database::sqlite(), Database::sqlite());
    let (file, folder) = (
        Path::new(&database.name),
        Path::new(&database.name).parent().unwrap(),
    );
    set_mode(folder, 0o500);
    refused(
        SqlStore::init(&settings(&database.url())).await,
        &["cannot be created", "write"],
    );
    set_mode(folder, 0o700);
    init(&source).await;
    source.sql(&format!("VACUUM INTO '{}'", database.name));
    for (file_mode, folder_mode) in [(0o600, 0o500), (0o400, 0o700)] {
        set_mode(file, file_mode);
        set_mode(folder, folder_mode);
        refused(
            open(&database.url()).await,
            &["let this user write to the file and to its folder"],
        );
    }
}

#[tokio::test]
async fn another_process_that_keeps_the_lock_is_an_outage() {
    let database = Database::sqlite();
    let store = init(&database).await;
    let other = database.session();
    other.sql("BEGIN IMMEDIATE");
    unavailable(lease(&store, &["a"], 1).await, "");
    assert_eq!(max_id(&store, "a").await, None);
    other.sql("COMMIT");
    assert_eq!(lease(&store, &["a"], 1).await.unwrap(), [1]);
}
