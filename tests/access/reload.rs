//! What SIGHUP does to users, and to their open connections.

use testkit::assert_has;

use crate::teams::{ADMIN, log_in, reload, section, with_config};

const ALL: &str = "'draw', 'create', 'change'";

#[test]
fn a_reload_applies_to_the_next_command_of_an_open_connection() {
    let names = ["revoked", "narrowed", "demoted", "leaked", "kept"];
    let config = names.map(|name| section(name, "'*'", ALL)).concat();
    let server = with_config(&config).env("IDGEN_PASSWORD", ADMIN).start();
    let mut clients = names.map(|name| log_in(&server, name));
    for client in &mut clients {
        client.call("INCR order").int();
    }
    let mut admin = log_in(&server, "admin");
    let [mut queued, mut queued_revoked] = ["demoted", "revoked"].map(|name| log_in(&server, name));
    queued.pipeline(["MULTI", "INCR order"]);
    queued_revoked.pipeline(["MULTI", "INCR order"]);

    let config = [
        section("narrowed", "'other'", ALL),
        section("demoted", "'*'", ""),
        section("leaked", "'*'", ALL).replace("leaked-secret", "fresh"),
        section("kept", "'*'", ALL),
        section("added", "'*'", ALL),
    ];
    reload(&server, &config.concat());
    let [revoked, narrowed, demoted, leaked, kept] = &mut clients;
    revoked.call("INCR order").fails("NOAUTH", "required");
    narrowed.call("INCR order").fails("NOPERM", "tag 'order'");
    demoted.call("INCR order").fails("NOPERM", "'draw'");
    leaked.call("INCR order").fails("NOAUTH", "required");
    queued.call("EXEC").items()[0].fails("NOPERM", "'draw'");
    queued_revoked.call("EXEC").fails("NOAUTH", "required");
    queued_revoked.call("AUTH leaked fresh").ok();
    assert_eq!(kept.call("INCR order").int(), 6);
    assert_eq!(admin.call("INCR order").int(), 7);
    assert_eq!(log_in(&server, "added").call("INCR order").int(), 8);
}

#[test]
fn the_first_user_closes_a_node_and_removing_the_last_does_not_open_it() {
    let server = with_config("").start();
    let mut anonymous = server.client();
    assert_eq!(anonymous.call("ACL WHOAMI").text(), "default");
    reload(&server, &section("only", "'*'", ALL));
    anonymous.call("INCR a").fails("NOAUTH", "required");

    let mut only = log_in(&server, "only");
    reload(&server, "");
    only.call("INCR a").fails("NOAUTH", "required");
    only.call("AUTH anybody anything")
        .fails("WRONGPASS", "invalid");
    server.client().call("INCR a").fails("NOAUTH", "required");
}

#[test]
fn a_password_is_rotated_in_its_file_and_a_bad_reload_changes_nothing() {
    let config = "[users.app]\npassword_file = 'app'\ntags = ['*']\nrights = []\n";
    let idgen = with_config(config);
    idgen.write("app", "app-secret\n");
    let server = idgen.start();
    let mut old = log_in(&server, "app");
    idgen.write("app", "app-secret\nnew\n");
    reload(&server, config);
    let mut new = server.client();
    new.call("AUTH app new").ok();

    reload(&server, "[users.app");
    assert_has(server.wait_for_log("could not reload"), "line 1");
    assert_eq!(old.call("ACL WHOAMI").text(), "app");

    idgen.write("app", "new\n");
    reload(&server, config);
    old.call("ACL WHOAMI").fails("NOAUTH", "required");
    assert_eq!(new.call("ACL WHOAMI").text(), "app");
}
