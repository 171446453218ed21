//! A gapless tag that has numbered many keys already.

use anyhow::{Result, anyhow};
use testkit::services::Session;

use crate::server::Server;

/// Gives the tag `order` so many keys, spread evenly over all those of 16 hex digits.
pub fn stock(server: &mut Server, keys: u64) -> Result<()> {
    server.stop();
    let url = format!("sqlite://{}/ids.db", server.folder().display());
    // The last digit keeps them apart from the keys of a load.
    let sql = format!(
        "WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers LIMIT {keys})
         INSERT INTO idgen_key (tag, document_key, period, number, id)
         SELECT 'order', printf('%015xz', n * {}), '', n, n FROM numbers;
         UPDATE IdGen SET max_id = {keys} WHERE tag = 'order';
         PRAGMA wal_checkpoint(TRUNCATE)",
        (1 << 60) / (keys + 1)
    );
    let stocked = Session::open(&url).and_then(|session| session.try_sql(&sql));
    stocked.map_err(|why| anyhow!(why))?;
    server.start_again()
}
