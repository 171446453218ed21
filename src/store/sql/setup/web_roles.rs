//! Keeps the tables from the roles of a web API.
//!
//! Supabase, and other hosts of PostgREST, serve a PostgreSQL's tables over HTTP, and by default
//! grant every new table to the roles that visitors act as. A visitor could then read scramble keys
//! and lower counters. Other grants are left alone, as one may be that of a node's own user.

use tracing::warn;

use super::super::connection::Param::Text;
use super::super::failure::Failure;
use super::super::pool::Transaction;
use super::super::{Dialect, Settings};

/// Selects each table and web role, quoted, where the role has a right on the table, and 1 if this
/// user can take it away. A web role has one of the usual names, or is one that PostgREST's
/// `authenticator` can become. One that bypasses row security is for the holder of a secret key.
const GRANTS: &str = "\
    SELECT quote_ident(c.relname), quote_ident(r.rolname), \
        pg_has_role(c.relowner, 'USAGE')::int::bigint \
    FROM pg_class AS c, pg_roles AS r \
    WHERE c.relkind IN ('r', 'p') AND pg_table_is_visible(c.oid) \
        AND (lower(c.relname) = lower(?) OR c.relname LIKE 'idgen\\_%') \
        AND NOT r.rolbypassrls AND r.oid <> c.relowner AND r.rolname <> current_user \
        AND (r.rolname IN ('anon', 'anonymous', 'authenticated', 'web_anon') OR r.oid IN ( \
            SELECT roleid FROM pg_auth_members WHERE member = to_regrole('authenticator'))) \
        AND has_table_privilege(r.oid, c.oid, 'SELECT, INSERT, UPDATE, DELETE, TRUNCATE') \
    ORDER BY 1, 2";

/// A web role's rights on a table.
struct Grant {
    table: String,
    role: String,
    is_revocable: bool,
}

/// Takes away the rights of web roles, on the tables that this user owns.
pub async fn revoke(transaction: &mut Transaction<'_>, settings: &Settings) -> Result<(), Failure> {
    // Rights that everybody has are revoked only if a web role still has some without its own.
    for also in ["", ", PUBLIC"] {
        for grant in grants(transaction, settings).await? {
            if grant.is_revocable {
                let sql = format!("REVOKE ALL ON {} FROM {}{also}", grant.table, grant.role);
                transaction.execute(&sql, &[]).await?;
            }
        }
    }
    Ok(())
}

/// Only warns, since a store that has served so far must go on doing so.
pub async fn warn_of_grants(
    transaction: &mut Transaction<'_>,
    settings: &Settings,
) -> Result<(), Failure> {
    let grants = grants(transaction, settings).await?;
    for of_table in grants.chunk_by(|one, other| one.table == other.table) {
        let roles: Vec<_> = of_table.iter().map(|grant| grant.role.as_str()).collect();
        warn!(
            table = ?of_table[0].table,
            roles = ?roles.join(", "),
            "the table is open to the roles of a web API, which can read scramble keys and make \
             IDs repeat; run `idgen init` as the table's owner, which revokes their rights"
        );
    }
    Ok(())
}

async fn grants(
    transaction: &mut Transaction<'_>,
    settings: &Settings,
) -> Result<Vec<Grant>, Failure> {
    if settings.url.dialect() != Dialect::Postgres {
        return Ok(Vec::new());
    }
    let rows = transaction
        .fetch(GRANTS, &[Text(settings.table.sql_name())])
        .await?;
    let grants = rows.iter().filter_map(|row| {
        Some(Grant {
            table: row.text(0)?.into(),
            role: row.text(1)?.into(),
            is_revocable: row.int(2) == Some(1),
        })
    });
    Ok(grants.collect())
}
