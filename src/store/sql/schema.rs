//! The tables, and how to ask each database about them.

use super::Dialect;

/// What idgen keeps beside the counters, in the order of creation.
pub const OWN_TABLES: [&str; 4] = ["idgen_tag", "idgen_node", "idgen_entry", "idgen_meta"];

/// The table that only gapless tags need.
pub const KEY_TABLE: &str = "idgen_key";

impl Dialect {
    /// Creates `IdGen`, [`KEY_TABLE`] or one of [`OWN_TABLES`]. Their text compares byte for byte.
    pub fn create(self, table: &str) -> String {
        let name = |bytes: usize| match self {
            Self::Sqlite => "TEXT".into(),
            Self::Postgres => format!("varchar({bytes}) COLLATE \"C\""),
            Self::MySql => format!("VARBINARY({bytes})"),
        };
        let (big, text, storage) = match self {
            Self::Sqlite => ("INTEGER", "TEXT", " STRICT, WITHOUT ROWID"),
            Self::Postgres => ("bigint", "text", ""),
            Self::MySql => ("BIGINT", "MEDIUMBLOB", " ENGINE=InnoDB"),
        };
        let (index_within, index_after) = match (table, self) {
            ("idgen_tag", Self::MySql) => (", INDEX idgen_tag_stamp (stamp, tag)", ""),
            ("idgen_tag", _) => (
                "",
                "; CREATE INDEX IF NOT EXISTS idgen_tag_stamp ON idgen_tag (stamp, tag)",
            ),
            _ => ("", ""),
        };
        let (tag, token, key, key_type) = (name(128), name(32), self.quote("key"), name(255));
        let columns = match table {
            "IdGen" => {
                format!("tag {tag} PRIMARY KEY, max_id {big} NOT NULL, step INTEGER NOT NULL")
            }
            "idgen_tag" => {
                format!(
                    "tag {tag} PRIMARY KEY, floor {big} NOT NULL, stamp {big} NOT NULL, \
                     options {text} NOT NULL"
                )
            }
            "idgen_node" => format!("token {token} PRIMARY KEY, commits {big} NOT NULL"),
            "idgen_entry" => {
                format!("{key} {key_type} PRIMARY KEY, value {text} NOT NULL, expires {big}")
            }
            "idgen_meta" => format!(
                "id INTEGER PRIMARY KEY CHECK (id = 1), format {big} NOT NULL, \
                 revision {big} NOT NULL, margin {big} NOT NULL, sealed {big} NOT NULL"
            ),
            // No index begins with the tag. PostgreSQL would search by that alone for as long as
            // its statistics take the tag for a rare one, and read all its keys in every commit.
            KEY_TABLE => format!(
                "period {} NOT NULL, tag {tag} NOT NULL, number {big} NOT NULL, \
                 document_key {key_type} NOT NULL, id {} NOT NULL, \
                 PRIMARY KEY (period, tag, number), UNIQUE (document_key, tag)",
                name(128),
                name(255)
            ),
            _ => unreachable!("{table} is not idgen's to create"),
        };
        format!(
            "CREATE TABLE IF NOT EXISTS {table} ({columns}{index_within}){storage}{index_after}"
        )
    }

    /// Keeps other `idgen init`s out until the transaction ends, since `IF NOT EXISTS` can lose
    /// a race.
    pub fn lock_schema(self) -> Option<&'static str> {
        // The number is "idgen" in ASCII.
        (self == Self::Postgres).then_some("SELECT 1 FROM pg_advisory_xact_lock(452656063854)")
    }

    /// Selects the name of each table that may be idgen's, and 1 if it is stored durably.
    pub fn tables(self) -> String {
        let (select, name) = match self {
            Self::Sqlite => (
                "SELECT name, 1 FROM sqlite_schema WHERE type = 'table'",
                "name",
            ),
            Self::Postgres => (
                "SELECT relname::text, (relpersistence = 'p')::int::bigint FROM pg_class \
                 WHERE relkind IN ('r', 'p') AND pg_table_is_visible(oid)",
                "relname",
            ),
            Self::MySql => (
                "SELECT table_name, CAST(engine = 'InnoDB' AS SIGNED) \
                 FROM information_schema.tables WHERE table_schema = DATABASE()",
                "table_name",
            ),
        };
        format!("{select} AND (lower({name}) LIKE 'idgen%' OR lower({name}) = 'leaf_alloc')")
    }

    /// Selects a row if a unique key covers all of the table `?`, and only its column `?`.
    pub fn unique_key(self) -> &'static str {
        match self {
            Self::Sqlite => {
                "SELECT 1 FROM pragma_index_list(?) AS i, pragma_index_info(i.name) AS c \
                 WHERE i.`unique` AND NOT i.partial GROUP BY i.name \
                 HAVING count(*) = 1 AND lower(max(c.name)) = ?"
            }
            Self::Postgres => {
                "SELECT 1 FROM pg_index \
                 JOIN pg_attribute ON attrelid = indrelid AND attnum = indkey[0] \
                 WHERE indrelid = to_regclass(quote_ident(?)) AND attname::text = ? \
                 AND indisunique AND indisvalid AND indnkeyatts = 1 AND indpred IS NULL"
            }
            Self::MySql => {
                "SELECT 1 FROM information_schema.statistics \
                 WHERE table_schema = DATABASE() AND table_name = ? AND non_unique = 0 \
                 GROUP BY index_name HAVING count(*) = 1 AND lower(max(column_name)) = ?"
            }
        }
    }
}
