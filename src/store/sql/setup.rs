//! Creates a store, and decides whether one is fit to serve from.

mod existing;
mod web_roles;

use std::fs::{DirBuilder, OpenOptions};
use std::io;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::Path;
use std::time::Duration;

use tracing::warn;

use self::existing::ExistingSchema;
use super::connection::Connection;
use super::connection::Param::Text;
use super::failure::{Failure, retry};
use super::file::History;
use super::locks::StuckRows;
use super::pool::{Lane, Pool, Transaction};
use super::rows::CounterTable;
use super::schema::{KEY_TABLE, OWN_TABLES};
use super::url::Location;
use super::{Dialect, Hazard, Settings, SqlStore, StoreUrl, origin, warning};
use crate::store::Table;

pub async fn create(settings: &Settings) -> Result<(), Failure> {
    if let Location::Sqlite(path) = &settings.url.0 {
        create_file(path).map_err(|why| {
            Failure::Setup(format!(
                "its file cannot be created ({why}); choose a folder that this user can write to"
            ))
        })?;
    }
    let pool = Pool::new(&settings.url, settings.connections);
    retry(|| create_tables(&pool, settings)).await?;
    match retry(|| create_key_table(&pool, settings)).await {
        Err(Failure::Rejected(cause)) => warn!(
            ?cause,
            "the table {KEY_TABLE} cannot be created; if you want gapless tags, run `idgen init` \
             as a user that may create tables"
        ),
        outcome => outcome?,
    }
    if settings.url.dialect() == Dialect::MySql {
        origin::create_marker(&pool).await?;
    }
    Ok(())
}

/// Only for its owner, as it will hold scramble keys. SQLite gives its other files the same mode.
fn create_file(path: &Path) -> io::Result<()> {
    if let Some(folder) = path.parent() {
        DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(folder)?;
    }
    match OpenOptions::new()
        .write(true)
        .create_new(true)
        .mode(0o600)
        .open(path)
    {
        Err(error) if error.kind() != io::ErrorKind::AlreadyExists => Err(error),
        _ => Ok(()),
    }
}

async fn create_tables(pool: &Pool, settings: &Settings) -> Result<(), Failure> {
    let dialect = settings.url.dialect();
    let mut transaction = pool.begin(Lane::WriteTags).await?;
    if let Some(lock) = dialect.lock_schema() {
        transaction.fetch(lock, &[]).await?;
    }
    let schema = ExistingSchema::read(&mut transaction, settings).await?;
    check_hazards(&transaction, &schema, settings)?;
    for table in tables(settings) {
        if schema.find(table)?.is_none() {
            transaction.execute(&dialect.create(table), &[]).await?;
        }
    }
    web_roles::revoke(&mut transaction, settings).await?;
    let keep = dialect.or_update("id", &["id"]);
    let meta = format!(
        "INSERT INTO idgen_meta (id, format, revision, margin, sealed) \
         VALUES (1, 1, 0, 0, 0) {keep};"
    );
    transaction.commit(&meta).await
}

/// An older store lacks this table, and must go on serving under a user that may not create it.
async fn create_key_table(pool: &Pool, settings: &Settings) -> Result<(), Failure> {
    let dialect = settings.url.dialect();
    let mut transaction = pool.begin(Lane::WriteTags).await?;
    if let Some(lock) = dialect.lock_schema() {
        transaction.fetch(lock, &[]).await?;
    }
    let schema = ExistingSchema::read(&mut transaction, settings).await?;
    if schema.find(KEY_TABLE)?.is_some() {
        return transaction.release().await;
    }
    let create = dialect.create(KEY_TABLE);
    let any_gapless = r#"SELECT 1 FROM idgen_tag WHERE options LIKE '%"gapless":true%' LIMIT 1"#;
    if !transaction.fetch(any_gapless, &[]).await?.is_empty() {
        return Err(Failure::Setup(format!(
            "it is damaged: its table {KEY_TABLE} is missing, and to make that anew would give old \
             keys new numbers; restore the table, or if its keys are lost for good, run: {create}"
        )));
    }
    transaction.execute(&create, &[]).await?;
    web_roles::revoke(&mut transaction, settings).await?;
    transaction.commit("").await
}

pub async fn open(settings: &Settings) -> Result<SqlStore, Failure> {
    let url = &settings.url;
    if matches!(&url.0, Location::Sqlite(path) if matches!(path.try_exists(), Ok(false))) {
        return Err(uninitialised(settings, "there is no such file"));
    }
    let pool = Pool::new(url, settings.connections);
    let mut transaction = pool.begin(Lane::WriteTags).await?;
    let schema = ExistingSchema::read(&mut transaction, settings).await?;
    check_hazards(&transaction, &schema, settings)?;
    if !schema.is_initialised {
        return Err(uninitialised(settings, "it has not been initialised"));
    }
    for table in tables(settings) {
        schema
            .find(table)?
            .ok_or_else(|| uninitialised(settings, &format!("it has no table {table}")))?;
    }
    let name = schema
        .find(settings.table.sql_name())?
        .expect("every table was found");
    let counters = CounterTable {
        dialect: url.dialect(),
        kind: settings.table,
        name: url.dialect().quote(name),
    };
    check_counters(&mut transaction, &counters, name).await?;
    web_roles::warn_of_grants(&mut transaction, settings).await?;
    transaction.release().await?;
    match url.dialect() {
        Dialect::Sqlite => use_wal(url).await?,
        Dialect::Postgres => warning::check_hearing(&pool).await?,
        Dialect::MySql => {}
    }
    Ok(SqlStore {
        pool,
        counters,
        stuck_rows: StuckRows::default(),
        allow_unsafe: settings.allow_unsafe.clone(),
        history: History::default(),
    })
}

fn tables(settings: &Settings) -> impl Iterator<Item = &'static str> + use<> {
    [settings.table.sql_name()].into_iter().chain(OWN_TABLES)
}

fn check_hazards(
    transaction: &Transaction<'_>,
    schema: &ExistingSchema,
    settings: &Settings,
) -> Result<(), Failure> {
    let hazard = Hazard::of_table(settings.url.dialect());
    for table in &schema.tables {
        let name = &table.name;
        let mut used = tables(settings).chain([KEY_TABLE]);
        let is_used = used.any(|used| used.eq_ignore_ascii_case(name));
        if is_used && !table.is_durable && !settings.allow_unsafe.contains(&hazard) {
            return Err(Failure::Setup(hazard.refusal(&format!("the table {name}"))));
        }
    }
    transaction.findings.refuse_hazards(&settings.allow_unsafe)
}

async fn check_counters(
    transaction: &mut Transaction<'_>,
    table: &CounterTable,
    name: &str,
) -> Result<(), Failure> {
    let tag = table.tag_column();
    let probe = format!(
        "UPDATE {} SET max_id = max_id, step = step WHERE {tag} = '' AND 1 = 0",
        table.name
    );
    match transaction.execute(&probe, &[]).await {
        Err(Failure::Rejected(why)) => {
            return Err(Failure::Setup(format!(
                "{why}; the table {name} needs the columns {tag}, max_id and step, and this user \
                 the rights SELECT, INSERT and UPDATE on it"
            )));
        }
        outcome => outcome?,
    };
    if transaction
        .fetch(table.dialect.unique_key(), &[Text(name), Text(tag)])
        .await?
        .is_empty()
    {
        return Err(Failure::Setup(format!(
            "the table {name} has no unique key on {tag}, so two nodes could each create the same \
             tag; make {tag} its primary key"
        )));
    }
    Ok(())
}

/// The mode stays with the file, so this is quick ever after. The first switch does not use the
/// busy handler, and fails at once while another process is opening the file too.
async fn use_wal(url: &StoreUrl) -> Result<(), Failure> {
    let mut tries_left = 100;
    loop {
        match Connection::open(url)
            .await?
            .fetch("PRAGMA journal_mode = WAL", &[])
            .await
        {
            Err(Failure::Unavailable(_)) if tries_left > 0 => tries_left -= 1,
            outcome => return outcome.map(drop),
        }
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
}

fn uninitialised(settings: &Settings, why: &str) -> Failure {
    let mut url = settings.url.to_string();
    if !url
        .chars()
        .all(|c| c.is_alphanumeric() || "/:@._-%".contains(c))
    {
        url = format!("'{}'", url.replace('\'', r"'\''"));
    }
    let table = if settings.table == Table::Leaf {
        " --table leaf"
    } else {
        ""
    };
    Failure::Setup(format!(
        "{why}; if this is the right place for a new store, run: idgen init --store {url}{table}"
    ))
}
