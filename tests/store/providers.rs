//! Databases, and their URLs, as hosting providers set them up.

use std::time::Duration;

use idgen::store::sql::SqlStore;
use testkit::{Idgen, assert_has, assert_lacks};

use crate::common::*;
use crate::services::{Certificates, Database, Proxy, SqlServer};

fn postgres_with_tls(ours: &Certificates) -> Database {
    let cert = format!("ssl_cert_file={}", ours.cert);
    let key = format!("ssl_key_file={}", ours.key);
    SqlServer::postgres(&["ssl=on", &cert, &key]).database()
}

/// `modes` are those in which the driver by itself would not check the certificate.
async fn assert_authority_is_checked(
    database: &Database,
    ours: &Certificates,
    option: &str,
    modes: &[&str],
) {
    init(database).await;
    let theirs = Certificates::generate();
    let missing = format!("{}.missing", ours.ca);
    for mode in modes {
        let url = |ca: &str| format!("{}?{option}={ca}{mode}", database.url());
        open(&url(&ours.ca)).await.unwrap();
        unavailable(open(&url(&theirs.ca)).await, &theirs.ca);
        refused(open(&url(&missing)).await, &[&missing]);
        refused(
            open(&url(&ours.key)).await,
            &[&ours.key, "no PEM certificate"],
        );
    }
}

#[tokio::test]
async fn postgres_checks_a_named_authority_in_any_mode() {
    let ours = Certificates::generate();
    let database = postgres_with_tls(&ours);
    let modes = ["", "&sslmode=allow", "&sslmode=require"];
    assert_authority_is_checked(&database, &ours, "sslrootcert", &modes).await;

    let idgen = Idgen::new().flag("--store", database.url() + "?sslmode=require");
    idgen
        .clone()
        .env("PGSSLROOTCERT", &ours.ca)
        .run("init")
        .success();
    let theirs = Certificates::generate();
    let refusal = idgen.env("PGSSLROOTCERT", &theirs.ca).run("init").refusal();
    assert_has(refusal, "invalid peer certificate");
}

#[tokio::test]
async fn mysql_checks_a_named_authority_in_any_mode() {
    let ours = Certificates::generate();
    let (cert, key) = (
        format!("ssl-cert={}", ours.cert),
        format!("ssl-key={}", ours.key),
    );
    let database = SqlServer::mysql(&[&cert, &key]).database();
    assert_authority_is_checked(&database, &ours, "ssl-ca", &["", "&ssl-mode=REQUIRED"]).await;
    unavailable(
        open(&(database.url() + "?sslaccept=strict")).await,
        "?ssl-ca=FILE",
    );
}

#[tokio::test]
async fn channel_binding_and_system_roots_check_the_whole_certificate() {
    let ours = Certificates::generate();
    let database = postgres_with_tls(&ours);
    init(&database).await;
    let url = |options: &str| format!("{}?{options}", database.url());
    for options in [
        "sslmode=require&channel_binding=require",
        "sslrootcert=system",
    ] {
        unavailable(open(&url(options)).await, "public authorities");
    }
    let bound = url(&format!("channel_binding=require&sslrootcert={}", ours.ca));
    open(&bound).await.unwrap();
    // The certificate is for 127.0.0.1.
    let misnamed = bound.replace("127.0.0.1", "localhost") + "&hostaddr=127.0.0.1";
    unavailable(open(&misnamed).await, "not valid for name");
    refused(
        open(&(bound + "&sslmode=disable")).await,
        &["sslmode=disable"],
    );
    let harmless = "channel_binding=prefer&target_session_attrs=read-write&gssencmode=disable";
    open(&url(harmless)).await.unwrap();
}

#[tokio::test]
async fn connect_timeout_is_the_time_to_connect() {
    let database = Database::postgres();
    let proxy = Proxy::to(database.server().port());
    proxy.blackhole();
    let url = database.url_via(proxy.port()) + "?connect_timeout=3";
    let mut opening = std::pin::pin!(open(&url));
    let usual = tokio::time::timeout(Duration::from_millis(2700), &mut opening);
    assert!(usual.await.is_err());
    unavailable(opening.await, "no answer within 3s");
}

#[tokio::test]
async fn of_several_hosts_the_one_primary_is_used() {
    let primary = SqlServer::postgres(&[]);
    let database = primary.database();
    lease(&*init(&database).await, &["a"], 5).await.unwrap();
    let standby = primary.standby(primary.port());
    let silent = Proxy::to(primary.port());
    silent.blackhole();
    let hosts =
        [silent.port(), standby.port(), primary.port()].map(|port| format!("127.0.0.1:{port}"));
    let url = database.url().replace(&hosts[2], &hosts.join(","));
    let store = open(&url).await.unwrap();
    assert_eq!(lease(&store, &["a"], 1).await.unwrap(), [6]);
    assert_eq!(database.sql("SELECT max_id FROM IdGen"), [["6"]]);

    primary.kill();
    unavailable(open(&url).await, &format!("{}: it is read-only", hosts[1]));
    standby.promote();
    assert_eq!(lease(&store, &["b"], 1).await.unwrap(), [1]);

    primary.restart();
    refused(open(&url).await, &[&hosts[1], &hosts[2], "take writes"]);
}

#[tokio::test]
async fn the_limit_on_prepared_statements_is_a_passing_failure() {
    let database = SqlServer::mysql(&[]).database();
    let store = init(&database).await;
    database.sql("SET GLOBAL max_prepared_stmt_count = 0");
    unavailable(lease(&store, &["a"], 1).await, "max_prepared_stmt_count");
    database.sql("SET GLOBAL max_prepared_stmt_count = DEFAULT");
    assert_eq!(lease(&store, &["a"], 1).await.unwrap(), [1]);
}

/// MariaDB stands in for TiDB, with a version in TiDB's form.
#[tokio::test]
async fn tidb_is_refused_by_name() {
    let database = SqlServer::mysql(&["version=8.0.11-TiDB-v8.5.0"]).database();
    let why = refused(
        SqlStore::init(&settings(&database.url())).await,
        &["is TiDB"],
    );
    assert_lacks(why, "password");
}

/// The roles and default privileges of a new Supabase project, whose owner is no superuser.
const SUPABASE: &str = "
    CREATE ROLE anon NOLOGIN NOINHERIT;
    CREATE ROLE authenticated NOLOGIN NOINHERIT;
    CREATE ROLE service_role NOLOGIN NOINHERIT BYPASSRLS;
    CREATE ROLE \"Web Editor\" NOLOGIN;
    CREATE ROLE authenticator NOINHERIT;
    GRANT anon, authenticated, service_role, \"Web Editor\" TO authenticator;
    CREATE USER project PASSWORD 'secret' CREATEDB CREATEROLE BYPASSRLS;
    CREATE USER node PASSWORD 'secret';
    GRANT anon, authenticated, service_role TO project;
    GRANT ALL ON SCHEMA public TO project;
    GRANT USAGE ON SCHEMA public TO anon, authenticated, service_role;
    ALTER DEFAULT PRIVILEGES FOR ROLE project IN SCHEMA public
        GRANT ALL ON TABLES TO anon, authenticated, service_role, \"Web Editor\", node";

#[test]
fn the_roles_of_a_web_api_cannot_reach_the_tables() {
    let database = SqlServer::postgres(&[]).database();
    database.sql(SUPABASE);
    let [owner, node] = ["project", "node"].map(|user| {
        let url = database
            .url()
            .replace("postgres@", &format!("{user}:secret@"));
        Idgen::new().flag("--store", url)
    });
    let assert_closed = || {
        let session = database.session();
        for role in ["anon", "authenticated", "\"Web Editor\""] {
            session.sql(&format!("SET ROLE {role}"));
            for table in [
                "IdGen",
                "idgen_tag",
                "idgen_node",
                "idgen_entry",
                "idgen_meta",
            ] {
                for verb in ["SELECT * FROM", "DELETE FROM"] {
                    let outcome = session.try_sql(&format!("{verb} {table}"));
                    assert_has(outcome.unwrap_err(), "permission denied");
                }
            }
        }
        let checked = node.run("check");
        assert_lacks(&checked.stderr, "web API");
        checked.success();
    };
    owner.run("init").success();
    assert_closed();

    database.sql("GRANT ALL ON idgen_tag TO anon; GRANT SELECT ON IdGen TO PUBLIC");
    let warnings = node.run("check").stderr;
    for words in [
        "web API",
        "\"idgen_tag\"",
        "\"idgen\"",
        "anon",
        "idgen init",
    ] {
        assert_has(&warnings, words);
    }
    assert_eq!(
        node.clone()
            .flags("--init")
            .start()
            .client()
            .call("INCR order")
            .id(),
        1
    );
    owner.run("init").success();
    assert_closed();
}

#[test]
fn an_import_reads_as_a_read_only_user_but_not_from_a_replica() {
    let primary = SqlServer::postgres(&[]);
    let source = primary.database();
    source.sql(
        "CREATE TABLE leaf_alloc (biz_tag text PRIMARY KEY, max_id bigint, step int);
         INSERT INTO leaf_alloc VALUES ('order', 501, 100);
         CREATE USER reader PASSWORD 'secret';
         GRANT SELECT ON leaf_alloc TO reader;
         ALTER USER reader SET default_transaction_read_only = on",
    );
    let standby = primary.standby(primary.port());
    let [url, standby_url] = [primary.port(), standby.port()]
        .map(|port| source.url_via(port).replace("postgres@", "reader:secret@"));
    let idgen = Idgen::new().flags("--store sqlite://ids.db");
    idgen.run("init").success();
    assert_has(
        idgen
            .run(&format!("import {standby_url} --gap 0"))
            .refusal(),
        "replica",
    );
    assert_has(
        idgen.run(&format!("import {url} --gap 0")).success(),
        "1 created",
    );
    let as_store = Idgen::new().flag("--store", url).run("init").refusal();
    assert_has(as_store, "default_transaction_read_only");
}
