//! The URLs of stores and of etcd.

use idgen::store::etcd::EtcdUrl;
use idgen::store::sql::StoreUrl;

#[test]
fn a_store_url_is_shown_without_its_password() {
    for (given, shown) in [
        ("SQLite://ids.db", "sqlite://ids.db"),
        ("sqlite:///var/my ids.db", "sqlite:///var/my ids.db"),
        ("Postgres://me:secret@db/ids", "postgres://me:***@db/ids"),
        (
            "postgresql://me:s@secret@db/ids",
            "postgresql://me:***@db/ids",
        ),
        (
            "postgres://db/ids?p%61ssword=secret&sslmode=require",
            "postgres://db/ids?sslmode=require&password=***",
        ),
        (
            "postgres:///ids?host=/run/postgresql",
            "postgres:///ids?host=/run/postgresql",
        ),
        (
            "postgres://me:a,secret@a,[::1]:2/ids?connect_timeout=9",
            "postgres://me:***@a,[::1]:2/ids?connect_timeout=9",
        ),
        (
            "MYSQL://me:secret@db:3307/ids",
            "mysql://me:***@db:3307/ids",
        ),
        (
            "mariadb://me@db/ids?password=secret",
            "mariadb://me@db/ids?password=***",
        ),
    ] {
        let url: StoreUrl = given.parse().unwrap();
        assert_eq!(format!("{url} {url:?}"), format!("{shown} {shown}"));
        assert_eq!(url.is_networked(), !shown.starts_with("sqlite"));
    }
    assert_eq!(
        StoreUrl::sqlite("/a/b.db".as_ref()),
        "sqlite:///a/b.db".parse().unwrap()
    );
}

#[test]
fn a_bad_store_url_is_refused_without_its_password() {
    for (given, cause) in [
        ("secret", "sqlite://PATH"),
        ("redis://me:secret@db", "sqlite://PATH"),
        ("sqlite://", "in-memory"),
        ("sqlite://:memory:", "in-memory"),
        ("sqlite://file:x?mode=memory", "in-memory"),
        ("sqlite://x?key=secret", "no options"),
        ("mysql://me:secret@db", "needs a database"),
        ("postgres://me:secret/x@db/ids", "percent-encode"),
        ("postgres://me:12/secret@db/ids", "percent-encode"),
        ("postgres://me:12#secret@db/ids", "percent-encode"),
        ("postgres://me:12?secret@db/ids", "unknown option"),
        ("postgres://db/ids?PASSWORD=secret", "unknown option"),
        ("mysql://db/ids?password=x&secret", "unknown option"),
        ("postgres://me:12,secret/x@db/ids", "percent-encode"),
        (
            "postgres://me:secret@db/ids?sslmod=require",
            "unknown option \"sslmod\"",
        ),
        (
            "postgres://db/ids?target_session_attrs=standby",
            "counters lag",
        ),
        (
            "postgres://db/ids?connect_timeout=secret",
            "number of seconds",
        ),
        ("postgres://db/ids?gssencmode=require", "driver cannot"),
        ("postgres:///ids?host=a,b", "user@a,b"),
    ] {
        let why = given.parse::<StoreUrl>().unwrap_err().0;
        assert!(
            why.contains(cause) && !why.contains("secret"),
            "{given}: {why}"
        );
    }
}

#[test]
fn an_etcd_url_is_shown_without_its_password() {
    for (given, shown) in [
        ("ETCD://a,b:1,[::1]:2", "etcd://a:2379,b:1,[::1]:2/idgen"),
        ("etcd://me:s@secret@a:1/x/y/", "etcd://me:***@a:1/x/y"),
        (
            "etcds://a:1/x?key=k&ca=/c.pem&cert=c",
            "etcds://a:1/x?ca=/c.pem&cert=c&key=k",
        ),
    ] {
        let url: EtcdUrl = given.parse().unwrap();
        assert_eq!(format!("{url} {url:?}"), format!("{shown} {shown}"));
    }
}

#[test]
fn a_bad_etcd_url_is_refused_without_its_password() {
    for given in [
        "http://me:secret@a",
        "etcd://",
        "etcd://a,,b",
        "etcd://a:secret",
        "etcd://secret@a",
        "etcd://me:12/secret@a",
        "etcds://me:12?ca=secret@a",
        "etcd://a?ca=file",
        "etcds://a?password=secret",
        "etcds://a?cert=file",
    ] {
        let why = given.parse::<EtcdUrl>().unwrap_err().0;
        assert!(
            why.contains("an etcd URL") && !why.contains("secret"),
            "{given}: {why}"
        );
    }
}

#[cfg(not(feature = "etcd"))]
#[test]
fn a_build_without_etcd_says_how_to_get_it() {
    let connected = idgen::store::etcd::connect(&"etcd://127.0.0.1".parse().unwrap());
    crate::common::refused(connected, &["--features etcd", "protoc"]);
}
