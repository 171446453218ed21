//! Creates a store, and decides whether one is fit to serve from.

use std::fs::{DirBuilder, OpenOptions};
use std::io;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::Path;
use std::time::Duration;

use super::connection::Connection;
use super::connection::Param::Text;
use super::failure::{Failure, retry};
use super::load::check_format;
use super::pool::{Lane, Pool, Transaction};
use super::rows::CounterTable;
use super::schema::{OWN_TABLES, counters_name};
use super::url::Location;
use super::{Hazard, Settings, SqlStore, StoreUrl};
use crate::store::Table;

pub async fn create(settings: &Settings) -> Result<(), Failure> {
    if let Location::Sqlite(path) = &settings.url.0 {
        create_file(path).map_err(|why| {
            Failure::Setup(format!(
                "its file cannot be created ({why}); choose a folder that this user can write to"
            ))
        })?;
    }
    let pool = Pool::new(&settings.url);
    retry(|| create_tables(&pool, settings)).await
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
    let survey = ExistingSchema::take(&mut transaction, settings).await?;
    for table in tables(settings) {
        if survey.find(table)?.is_none() {
            transaction.execute(&dialect.create(table), &[]).await?;
        }
    }
    let keep = dialect.or_update("id", &["id"]);
    let meta = format!(
        "INSERT INTO idgen_meta (id, format, revision, margin, sealed) VALUES (1, 1, 0, 0, 0) {keep};"
    );
    transaction.commit(&meta).await
}

pub async fn open(settings: &Settings) -> Result<SqlStore, Failure> {
    let url = &settings.url;
    if matches!(&url.0, Location::Sqlite(path) if matches!(path.try_exists(), Ok(false))) {
        return Err(uninitialised(settings, "there is no such file"));
    }
    let pool = Pool::new(url);
    let mut transaction = pool.begin(Lane::WriteTags).await?;
    let survey = ExistingSchema::take(&mut transaction, settings).await?;
    if !survey.has_header {
        return Err(uninitialised(settings, "it has not been initialised"));
    }
    for table in tables(settings) {
        survey
            .find(table)?
            .ok_or_else(|| uninitialised(settings, &format!("it has no table {table}")))?;
    }
    let name = survey
        .find(counters_name(settings.table))?
        .expect("every table was found");
    let counters = CounterTable {
        dialect: url.dialect(),
        kind: settings.table,
        name: url.dialect().quote(name),
    };
    check_counters(&mut transaction, &counters, name).await?;
    transaction.release().await?;
    if !url.is_networked() {
        use_wal(url).await?;
    }
    Ok(SqlStore { pool, counters })
}

fn tables(settings: &Settings) -> impl Iterator<Item = &'static str> + use<> {
    [counters_name(settings.table)]
        .into_iter()
        .chain(OWN_TABLES)
}

/// What the database holds already.
struct ExistingSchema {
    /// Each table's name, and whether it is stored durably.
    tables: Vec<(String, bool)>,
    has_header: bool,
}

impl ExistingSchema {
    /// Refuses whatever `idgen init` could not put right.
    async fn take(transaction: &mut Transaction<'_>, settings: &Settings) -> Result<Self, Failure> {
        let dialect = settings.url.dialect();
        let rows = transaction.fetch(&dialect.tables(), &[]).await?;
        let found = rows
            .iter()
            .filter_map(|row| Some((row.text(0)?.into(), row.int(1) == Some(1))));
        let mut survey = Self {
            tables: found.collect(),
            has_header: false,
        };
        if survey.find("idgen_meta")?.is_some() {
            let rows = transaction
                .fetch("SELECT format FROM idgen_meta", &[])
                .await?;
            let format = rows.first().and_then(|row| row.unsigned(0));
            survey.has_header = format.map(check_format).transpose()?.is_some();
        }
        if settings.table == Table::Leaf && survey.find("leaf_alloc")?.is_none() {
            let why = "it has no table leaf_alloc; name the database that Leaf uses, or leave out --table leaf";
            return Err(Failure::Setup(why.into()));
        }
        let refuse = |hazard: Hazard, subject: &str| match settings.allow_unsafe.contains(&hazard) {
            true => Ok(()),
            false => Err(Failure::Setup(hazard.refusal(subject))),
        };
        for (name, durable) in &survey.tables {
            if !durable && tables(settings).any(|table| table.eq_ignore_ascii_case(name)) {
                refuse(Hazard::of_table(dialect), &format!("the table {name}"))?;
            }
        }
        for (hazard, present) in Hazard::of_server(dialect) {
            let sql = format!("SELECT 1 FROM (SELECT 1) AS one WHERE {present}");
            if !transaction.fetch(&sql, &[]).await?.is_empty() {
                refuse(*hazard, "the server")?;
            }
        }
        Ok(survey)
    }

    /// The name that a table has in this database. To overlook a user's `"IdGen"` or `idgen` for its
    /// letter case, and make another, would start every counter again.
    fn find(&self, table: &str) -> Result<Option<&str>, Failure> {
        let mut names = self
            .tables
            .iter()
            .map(|(name, _)| &**name)
            .filter(|name| name.eq_ignore_ascii_case(table));
        match (names.next(), names.next()) {
            (Some(one), Some(other)) => Err(Failure::Setup(format!(
                "it has both a table {one} and a table {other}; rename one of them"
            ))),
            (name, _) => Ok(name),
        }
    }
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
    transaction.execute(&probe, &[]).await.map_err(|failure| match failure {
        Failure::Rejected(why) => Failure::Setup(format!(
            "{why}; the table {name} needs the columns {tag}, max_id and step, and this user the rights SELECT, \
             INSERT and UPDATE on it"
        )),
        other => other,
    })?;
    if transaction
        .fetch(table.dialect.unique_key(), &[Text(name), Text(tag)])
        .await?
        .is_empty()
    {
        return Err(Failure::Setup(format!(
            "the table {name} has no unique key on {tag}, so two nodes could each create the same tag; make \
             {tag} its primary key"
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
