//! A store that the released build left behind, kept in a folder of `fixtures/`.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use etcd_client::{GetOptions, KvClient};
use testkit::services::Etcd;
use testkit::{Client, Outcome, Reply};

use crate::store::{Kind, Store};

/// What the clock read when the stores were made.
pub const MADE_AT: &str = "2026-03-15T12:00:00Z";
/// An hour later. The period is the same, and every ceiling has passed.
pub const OPENED_AT: &str = "2026-03-15T13:00:00Z";
/// With only one worker ID, a node cannot go round that worker's ceiling.
pub const CONFIG: &str = "[layouts.single]\npreset = 'leaf'\nworkers = '7-7'\n";

const SQLITE_FILES: [&str; 2] = ["ids.db", "ids.db-wal"];
const DUMP: &str = "dump.sql";
const ENTRIES: &str = "entries.json";
/// Each line is a command, a tab, and what the released build answered when it opened the store.
pub const ANSWERS: &str = "answers.tsv";
/// The last ID of the layout `single` before the crash.
pub const LAST_SNOWFLAKE: &str = "last-snowflake";

/// The files of one store.
pub struct Fixture {
    folder: PathBuf,
}

impl Fixture {
    pub fn of(kind: Kind) -> Self {
        let name = match kind {
            Kind::Sqlite => "sqlite",
            Kind::Postgres => "postgres",
            Kind::MariaDb => "mariadb",
            Kind::Etcd => "etcd",
        };
        let fixtures = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/upgrade/fixtures");
        Self {
            folder: Path::new(fixtures).join(name),
        }
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.folder.join(name)).unwrap()
    }

    pub fn write(&self, name: &str, text: &str) {
        fs::write(self.folder.join(name), text).unwrap();
    }

    pub fn save(&self, store: &Store) {
        fs::create_dir_all(&self.folder).unwrap();
        let database = &store.database;
        let mut dump = match store.kind {
            Kind::Sqlite => return copy_sqlite(sqlite_folder(store), &self.folder),
            Kind::Postgres | Kind::Etcd => {
                let mut command = Command::new("pg_dump");
                command.args(["--inserts", "--no-owner", &database.url()]);
                command
            }
            Kind::MariaDb => {
                let port = format!("--port={}", database.server().port());
                let mut command = Command::new("mariadb-dump");
                command.args(["--no-defaults", "--host=127.0.0.1", &port, "--user=root"]);
                command.args(["--compact", "--skip-extended-insert", &database.name]);
                command
            }
        };
        let dump = Outcome::of(&mut dump, "").success();
        // Comments say nothing of the store, and backslash commands are for the database's shell.
        let statements = dump.split_inclusive('\n').filter(|line| {
            !["\n", "--", "\\", "/*M!"]
                .iter()
                .any(|start| line.starts_with(start))
        });
        self.write(DUMP, &statements.collect::<String>());
        if let Some(etcd) = &store.etcd {
            let entries = serde_json::to_string_pretty(&read_entries(etcd)).unwrap();
            self.write(ENTRIES, &(entries + "\n"));
        }
    }

    pub fn load(&self, store: &Store) {
        if store.kind == Kind::Sqlite {
            copy_sqlite(&self.folder, sqlite_folder(store));
        } else {
            store.database.sql(&self.read(DUMP));
        }
        if let Some(etcd) = &store.etcd {
            write_entries(etcd, serde_json::from_str(&self.read(ENTRIES)).unwrap());
        }
    }
}

/// The part of a reply that the store decides: of an error its code, and of `IDGEN.INFO` the
/// stored fields.
pub fn answer(client: &mut Client, command: &str) -> String {
    match client.call(command) {
        Reply::Error(text) => text.split(' ').next().unwrap().into(),
        reply if command.starts_with("IDGEN.INFO") => {
            let stored = "start base_step max strict scramble format tz floor max_id".split(' ');
            let fields: Vec<_> = stored
                // Of a formatted tag, the released build did not show the period's floor.
                .filter(|&name| name != "floor" || reply.field("format") == Reply::Nil)
                .map(|name| format!("{name}={}", reply.field(name)))
                .collect();
            fields.join(" ")
        }
        reply => reply.to_string(),
    }
}

fn sqlite_folder(store: &Store) -> &Path {
    Path::new(&store.database.name).parent().unwrap()
}

fn copy_sqlite(from: &Path, to: &Path) {
    for name in SQLITE_FILES {
        fs::write(to.join(name), fs::read(from.join(name)).unwrap()).unwrap();
    }
}

async fn connect(etcd: &Etcd) -> KvClient {
    let client = etcd_client::Client::connect([etcd.members[0].endpoint()], None);
    client.await.unwrap().kv_client()
}

/// Leaves out the entries with a lease, which etcd drops soon after a crash.
#[tokio::main(flavor = "current_thread")]
async fn read_entries(etcd: &Etcd) -> BTreeMap<String, String> {
    let all = GetOptions::new().with_all_keys();
    let found = connect(etcd).await.get("", Some(all)).await.unwrap();
    let lasting = found.kvs().iter().filter(|entry| entry.lease() == 0);
    lasting
        .map(|entry| {
            (
                entry.key_str().unwrap().into(),
                entry.value_str().unwrap().into(),
            )
        })
        .collect()
}

#[tokio::main(flavor = "current_thread")]
async fn write_entries(etcd: &Etcd, entries: BTreeMap<String, String>) {
    let mut client = connect(etcd).await;
    for (key, value) in entries {
        client.put(key, value, None).await.unwrap();
    }
}
