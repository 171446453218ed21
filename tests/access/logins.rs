//! Which names and passwords are accepted, and which settings for users.

use testkit::{Reply, Server, assert_has, assert_lacks};

use crate::teams::{self, log_in, section, with_config};

/// Whom the node takes the client for, if it accepts the request.
fn whoami(server: &Server, request: &str) -> Option<String> {
    let replies = server.client().pipeline([request, "ACL WHOAMI"]);
    if replies[0].is_error() {
        replies[0].fails("WRONGPASS", "invalid username-password pair");
        replies[1].fails("NOAUTH", "Authentication required");
        return None;
    }
    Some(replies[1].text())
}

#[test]
fn a_configured_name_takes_only_its_own_password_and_any_other_a_shared_one() {
    let server = teams::settings().start();
    for (request, user) in [
        ("AUTH reader reader-secret", Some("reader")),
        ("HELLO 3 AUTH drawer drawer-secret", Some("drawer")),
        ("AUTH admin-secret", Some("default")),
        ("AUTH anybody admin-secret", Some("default")),
        ("AUTH reader admin-secret", None),
        ("AUTH reader drawer-secret", None),
        ("AUTH Reader reader-secret", None),
        ("AUTH anybody reader-secret", None),
        ("AUTH reader-secret", None),
        ("HELLO 3 AUTH reader wrong", None),
    ] {
        assert_eq!(whoami(&server, request).as_deref(), user, "{request}");
    }
    let mut client = log_in(&server, "admin");
    let shown = format!(
        "{:?}",
        client.pipeline(["CONFIG GET *", "CLIENT LIST", "INFO"])
    );
    assert_lacks(shown + &server.log(), "-secret");
}

#[test]
fn with_only_users_nobody_else_gets_in() {
    let users = section("billing", "'b*'", "'draw'") + &section("default", "'d*'", "");
    let server = with_config(&users).start();
    let mut client = server.client();
    client.call("PING").fails("NOAUTH", "required");
    for request in [
        "AUTH anybody billing-secret",
        "AUTH anybody anything",
        "AUTH x",
    ] {
        assert_eq!(whoami(&server, request), None, "{request}");
    }
    client.call("AUTH default-secret").ok();
    assert_eq!(client.call("GET d"), Reply::Nil);
    client.call("GET b").fails("NOPERM", "user 'default'");
}

#[test]
fn a_connection_changes_its_user_by_auth_and_loses_it_by_reset() {
    let server = teams::settings().start();
    let replies = server.client().pipeline([
        "AUTH admin-secret",
        "INCR other",
        "AUTH reader reader-secret",
        "INCR other",
        "AUTH drawer wrong",
        "ACL WHOAMI",
        "RESET",
        "GET billing:a",
    ]);
    assert_eq!(replies[1].int(), 1);
    replies[3].fails("NOPERM", "user 'reader' may not use tag 'other'");
    assert_eq!(replies[5].text(), "reader");
    replies[7].fails("NOAUTH", "required");
}

#[test]
fn wrong_settings_are_refused_with_their_cause_and_no_password() {
    let good = section("a", "'*'", "'draw'");
    let with = |old, new| good.replace(old, new);
    for (config, cause) in [
        (with("'draw'", "'write'"), "`draw`, `create`, `change`"),
        (with("rights", "right"), "unknown field `right`"),
        (with("tags = ['*']", ""), "missing field `tags`"),
        (with("password = 'a-secret'", ""), "needs a password_file"),
        (with("'a-secret'", "''"), "the password is empty"),
        (with("'a-secret'", "['a-secret']"), "text in quotes"),
        (
            with("password = 'a-secret'", "password_file = 'lost'"),
            "cannot read lost",
        ),
        (with("users.a", "users.'a:b'"), "cannot name a user"),
        (
            good.clone() + &with("users.a", "users.b"),
            "also a password of user 'a'",
        ),
        (
            format!("password = 'a-secret'\n{good}"),
            "also a shared password",
        ),
        (
            format!("password = 'x'\n{}", with("users.a", "users.default")),
            "drop that user",
        ),
        (format!("no_password = true\n{good}"), "contradicts"),
        ("users.a = 'a-secret'".into(), "[users.NAME]"),
        ("users = 'a-secret'".into(), "[users.NAME]"),
    ] {
        let refusal = with_config(&config).run("check").refusal();
        assert_has(&refusal, cause);
        assert_lacks(refusal, "a-secret");
    }
}
