//! Stores, and what an auditor finds in them.

use testkit::services::Database;
use testkit::{Client, Idgen, Reply};

pub const INVOICE: &str = "IDGEN.CREATE invoice GAPLESS FORMAT F-{yyyy}-{n:5}";

/// The settings for a new store in this database.
pub fn init(database: &Database) -> Idgen {
    let idgen = Idgen::new().flag("--store", database.url());
    idgen.run("init").success();
    idgen
}

#[track_caller]
pub fn ask(client: &mut Client, tag: &str, key: &str) -> Reply {
    client.call(format!("IDGEN.SEG {tag} KEY {key}"))
}

/// The rows that the manual's query gives, as `period first last keys gaps`.
pub fn audit(sql: impl FnOnce(&str) -> Vec<Vec<String>>) -> Vec<String> {
    let manual = include_str!("../../docs/ids.md");
    let blocks = manual.split("```");
    let mut queries = blocks.filter_map(|block| block.strip_prefix("sql\n"));
    let query = queries.find(|query| query.contains("idgen_key")).unwrap();
    sql(query).iter().map(|row| row.join(" ")).collect()
}
