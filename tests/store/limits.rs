//! What a node asks of a database server at most: connections, and rows in one statement.

use futures_util::future::{join_all, join3};
use idgen::store::sql::{Settings, SqlStore};
use idgen::store::{Coordinator, Position, Store};

use crate::common::{init, lease, settings, tags};
use crate::services::{Database, SqlServer};

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn all_kinds_of_work_share_the_connections_that_are_allowed() {
    let database = Database::postgres();
    init(&database).await;
    let settings = Settings {
        connections: 2,
        ..settings(&format!("{}?application_name=limited", database.url()))
    };
    let (store, order) = (SqlStore::open(&settings).await.unwrap(), tags(&["order"]));
    let each_kind = async |_| {
        let leased = lease(&store, &["order"], 1);
        let (leased, read, listed) = join3(leased, store.read(&order), store.list("")).await;
        leased.and(read).and(listed).unwrap();
    };
    join_all((0..8).map(each_kind)).await;
    let open = database.sql("SELECT 1 FROM pg_stat_activity WHERE application_name = 'limited'");
    assert_eq!(open.len(), 2);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_count_and_a_deep_scan_pass_over_a_large_table_in_short_statements() {
    let server = SqlServer::mysql(&["log-output=TABLE", "slow-query-log=1", "long-query-time=0"]);
    let database = server.database();
    let store = init(&database).await;
    database.sql(
        "INSERT INTO IdGen \
         WITH RECURSIVE n (i) AS (SELECT 0 UNION SELECT i + 1 FROM n WHERE i < 459) \
         SELECT concat('t', 100000 + 460 * a.i + b.i), 1, 1 FROM n AS a, n AS b",
    );
    lease(&store, &["\x1fperiod"], 1).await.unwrap();

    assert_eq!(store.count().await, Ok(460 * 460));
    let names = async |offset| store.names(&Position::Offset(offset), 2).await.unwrap();
    assert_eq!(names(200_001).await, tags(&["t300000", "t300001"]));
    assert_eq!(names(999_999).await, []);
    let most = server.sql(
        "SELECT CAST(max(rows_examined) AS CHAR) FROM mysql.slow_log WHERE sql_text LIKE 'SELECT%'",
    );
    let most: u64 = most[0][0].parse().unwrap();
    assert!((50_000..110_000).contains(&most), "{most}");
}
