//! The users that these tests share.

use testkit::{Client, Idgen, Server, Signal, eventually};

/// Each user's name, and its rights on `billing:*`.
pub const BILLING: [(&str, &str); 5] = [
    ("reader", ""),
    ("drawer", "'draw'"),
    ("creator", "'create'"),
    ("changer", "'change'"),
    ("billing", "'draw', 'create', 'change'"),
];

/// The shared password.
pub const ADMIN: &str = "admin-secret";

pub fn password(user: &str) -> String {
    format!("{user}-secret")
}

pub fn section(user: &str, tags: &str, rights: &str) -> String {
    let password = password(user);
    format!("[users.{user}]\npassword = '{password}'\ntags = [{tags}]\nrights = [{rights}]\n")
}

/// Settings whose file is `idgen.toml`, so that [`reload`] can replace it.
pub fn with_config(text: &str) -> Idgen {
    let idgen = Idgen::new().flags("--config idgen.toml");
    idgen.write("idgen.toml", text);
    idgen
}

/// The users of [`BILLING`], and the shared password.
pub fn settings() -> Idgen {
    let sections = BILLING.map(|(user, rights)| section(user, "'billing:*'", rights));
    with_config(&sections.concat()).env("IDGEN_PASSWORD", ADMIN)
}

/// The name `admin` is not configured, and so is checked against the shared password.
#[track_caller]
pub fn log_in(server: &Server, user: &str) -> Client {
    let mut client = server.client();
    client.call(["AUTH", user, &password(user)]).ok();
    client
}

/// Returns once the node has logged the outcome.
pub fn reload(server: &Server, config: &str) {
    let outcomes = || server.log().matches("reload").count();
    let before = outcomes();
    server.idgen.write("idgen.toml", config);
    server.signal(Signal::HUP);
    eventually("the node has reloaded", || outcomes() > before);
}
