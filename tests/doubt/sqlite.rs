//! Moves, copies and restores of a SQLite file.

use std::fs;

use tempfile::TempDir;
use testkit::{Idgen, Server, assert_has};

use crate::common::*;

/// A store in a folder of its own, with room beside that folder.
struct Store {
    root: TempDir,
    idgen: Idgen,
    issued: Issued,
}

impl Store {
    fn new() -> Self {
        let root = TempDir::new().unwrap();
        let idgen = init(&format!("sqlite://{}/store/ids.db", root.path().display()));
        let issued = Issued::default();
        Self {
            root,
            idgen,
            issued,
        }
    }

    fn path(&self, name: &str) -> String {
        self.root.path().join(name).display().to_string()
    }

    fn file(&self) -> String {
        self.path("store/ids.db")
    }

    fn sqlite3(&self, input: &str) {
        run(&["sqlite3", "-cmd", ".timeout 5000", &self.file()], input);
    }

    fn back_up(&self) -> String {
        let backup = self.path("backup.db");
        self.sqlite3(&format!(".backup {backup}"));
        backup
    }

    #[track_caller]
    fn serve(&mut self) -> Server {
        self.issued.expect_no_doubt(&self.idgen)
    }

    #[track_caller]
    fn expect_doubt(&mut self, cause: &str) {
        self.issued.expect_doubt(&self.idgen, cause);
    }

    /// What a new container does, if only the file is mounted into it.
    fn keep_only_the_file(&self) {
        for entry in fs::read_dir(self.path("store")).unwrap() {
            let path = entry.unwrap().path();
            if !path.ends_with("ids.db") {
                fs::remove_file(path).unwrap();
            }
        }
    }
}

#[test]
fn a_file_that_is_moved_without_its_log_after_a_crash_is_in_doubt() {
    let mut store = Store::new();
    store.serve().kill();
    let moved = store.path("moved.db");
    fs::rename(store.file(), &moved).unwrap();
    let idgen = on(&format!("sqlite://{moved}"));
    store.issued.expect_doubt(&idgen, "history of commits");
}

#[test]
fn so_is_a_store_whose_whole_life_was_one_process() {
    let idgen = Idgen::new();
    let mut node = idgen.start();
    assert_eq!(node.client().call("INCR order").int(), 1);
    node.kill();
    fs::remove_file(idgen.home().join("idgen/idgen.db-wal")).unwrap();
    assert_has(idgen.run("check").refusal(), "in doubt");
    assert_has(idgen.flags("--init").refusal(), "in doubt");
}

#[test]
fn a_container_that_keeps_only_the_file_is_in_doubt_only_after_a_crash() {
    let mut store = Store::new();
    store.keep_only_the_file();
    store.serve().stop();
    store.keep_only_the_file();
    store.serve().kill();
    store.keep_only_the_file();
    store.expect_doubt("history of commits");
}

#[test]
fn a_node_that_stops_does_not_vouch_for_a_peer_that_then_crashes() {
    let mut store = Store::new();
    let (mut first, mut second) = (store.serve(), store.serve());
    first.stop();
    store.issued.draw(&second);
    second.kill();
    store.keep_only_the_file();
    assert_has(store.idgen.run("check").refusal(), "in doubt");
}

#[test]
fn a_running_node_follows_its_folder_to_a_copy() {
    let mut store = Store::new();
    let mut node = store.serve();
    let (folder, copy) = (store.path("store"), store.path("copy"));
    run(&["cp", "-a", &folder, &copy], "");
    fs::remove_dir_all(&folder).unwrap();
    fs::rename(copy, folder).unwrap();
    store.issued.draw(&node);
    node.kill();
    store.serve();
}

#[test]
fn a_backup_is_in_doubt_however_it_is_put_back() {
    let mut store = Store::new();
    store.serve().stop();
    let (file, backup) = (store.file(), store.back_up());

    store.serve().stop();
    run(&["cp", &backup, &file], "");
    assert_has(store.idgen.run("check").refusal(), "history of commits");

    fs::remove_dir_all(store.path("store")).unwrap();
    fs::create_dir(store.path("store")).unwrap();
    run(&["cp", "-a", &backup, &file], "");
    store.expect_doubt("its file changed");

    store.sqlite3(&format!(".restore {backup}"));
    assert_has(store.idgen.run("check").refusal(), "history of commits");
}

#[test]
fn a_backup_that_is_copied_under_the_log_of_a_crash_is_in_doubt() {
    let mut store = Store::new();
    let mut node = store.serve();
    let backup = store.back_up();
    store.issued.draw(&node);
    store.sqlite3("PRAGMA wal_checkpoint(TRUNCATE);");
    assert_eq!(node.client().call("INCR other").int(), 1);
    node.kill();
    run(&["cp", &backup, &store.file()], "");
    assert_has(store.idgen.run("check").refusal(), "history of commits");
}

#[test]
fn a_running_node_makes_a_restored_file_whole() {
    let mut store = Store::new();
    let mut node = store.serve();
    let backup = store.back_up();
    store.issued.draw(&node);
    store.sqlite3(&format!(".restore {backup}"));
    store.issued.draw(&node);
    node.kill();
    store.serve();
}

#[test]
fn an_honest_copy_needs_only_the_operators_word() {
    let mut store = Store::new();
    store.serve().stop();
    let copy = store.path("copy.db");
    fs::copy(store.file(), &copy).unwrap();
    let idgen = on(&format!("sqlite://{copy}"));
    assert_has(idgen.refusal(), "idgen raise --nothing-lost");
    idgen.run("raise --nothing-lost").success();
    assert_eq!(idgen.start().client().call("INCR strict").int(), 101);
}

#[test]
fn crashes_upkeep_and_a_new_path_are_no_cause_for_doubt() {
    let mut store = Store::new();
    // Until this node is retired, the next cannot end a doubt by itself.
    store.serve().kill();
    let mut node = store.serve();
    store.sqlite3("VACUUM; PRAGMA wal_checkpoint(TRUNCATE);");
    run(&["chmod", "-R", "g+r", &store.path("store")], "");
    run(&["touch", &store.file()], "");
    store.back_up();
    store.issued.draw(&node);
    node.kill();

    // A new container may mount the same volume elsewhere.
    fs::rename(store.path("store"), store.path("volume")).unwrap();
    std::os::unix::fs::symlink(store.path("volume/ids.db"), store.path("link.db")).unwrap();
    store.idgen = on(&format!("sqlite://{}", store.path("link.db")));
    store.serve();
    assert_has(store.idgen.run("check").success(), "cannot be noticed");
}
