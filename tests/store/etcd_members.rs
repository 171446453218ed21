//! An etcd whose members, leader or rules change.

use std::convert::Infallible;
use std::sync::Arc;

use etcd_client::{Client, PutOptions};
use hyper_util::rt::{TokioExecutor, TokioIo};
use idgen::store::{Coordinator, SwapGuard, etcd};
use testkit::{Idgen, Reply};
use tokio::net::TcpListener;

use crate::common::unavailable;
use crate::coordinator::{MINUTE, keys};
use crate::network::patiently;
use crate::services::{Database, Etcd};

fn connect(url: &str) -> Arc<dyn Coordinator> {
    etcd::connect(&url.parse().unwrap()).unwrap()
}

/// Answers every call as a learner of etcd 3.6 does. Those of 3.4 use another code.
async fn start_learner() -> String {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let endpoint = listener.local_addr().unwrap().to_string();
    let decline = hyper::service::service_fn(|_| async {
        let answer = hyper::Response::builder()
            .header("content-type", "application/grpc")
            .header("grpc-status", "9")
            .header("grpc-message", "etcdserver: rpc not supported for learner");
        Ok::<_, Infallible>(answer.body(String::new()).unwrap())
    });
    tokio::spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            let server = hyper::server::conn::http2::Builder::new(TokioExecutor::new());
            tokio::spawn(server.serve_connection(TokioIo::new(stream), decline));
        }
    });
    endpoint
}

#[tokio::test]
async fn a_learner_is_passed_over() {
    let etcd = Etcd::start(1);
    let learner = start_learner().await;
    let coordinator = connect(&format!("etcd://{learner},{}", etcd.members[0].endpoint()));
    let swapped = coordinator
        .swap(&SwapGuard::default(), "key", None, "value")
        .await;
    assert_eq!(swapped, Ok(true));
    unavailable(
        connect(&format!("etcd://{learner}")).list("").await,
        "learner",
    );
}

#[tokio::test]
async fn authentication_can_be_turned_on_and_off_under_a_login() {
    let etcd = Etcd::with_options(1, &["bcrypt-cost=4"]);
    let endpoint = etcd.members[0].endpoint();
    let coordinator = connect(&format!("etcd://root:secret@{endpoint}"));
    coordinator.put("before", "value", MINUTE).await.unwrap();

    let mut admin = Client::connect([&endpoint], None).await.unwrap();
    admin.user_add("root", "secret", None).await.unwrap();
    admin.role_add("root").await.unwrap();
    admin.user_grant_role("root", "root").await.unwrap();
    admin.auth_enable().await.unwrap();
    coordinator.put("during", "value", MINUTE).await.unwrap();

    let login = etcd_client::ConnectOptions::new().with_user("root", "secret");
    let mut admin = Client::connect([&endpoint], Some(login)).await.unwrap();
    admin.auth_disable().await.unwrap();
    assert_eq!(keys(&*coordinator, "").await, ["before", "during"]);
}

#[tokio::test]
async fn a_lease_that_a_new_leader_may_have_restarted_tells_no_time() {
    let etcd = Etcd::start(1);
    let member = &etcd.members[0];
    let writer = connect(&etcd.url("idgen"));
    let is_timed = async || -> Vec<bool> {
        let reader = connect(&etcd.url("idgen"));
        let entries = patiently(async || reader.list("").await).await.entries;
        entries
            .iter()
            .map(|entry| entry.expires_in.is_some())
            .collect()
    };
    writer.put("1", "value", MINUTE).await.unwrap();
    // A lease with an ID of etcd's choosing does not show which leader granted it.
    let mut other = Client::connect([member.endpoint()], None).await.unwrap();
    let lease = PutOptions::new().with_lease(other.lease_grant(60, None).await.unwrap().id());
    other.put("/idgen/2", "value", Some(lease)).await.unwrap();
    assert_eq!(is_timed().await, [true, false]);

    member.restart();
    member.wait();
    patiently(async || writer.put("3", "value", MINUTE).await).await;
    assert_eq!(is_timed().await, [false, false, true]);
}

#[test]
fn a_report_of_unknown_age_keeps_its_node_live_and_says_nothing_of_its_clock() {
    let etcd = Etcd::start(1);
    let database = Database::postgres();
    let idgen = Idgen::new().flag("--store", database.url()).flags("--init");
    let idgen = idgen.flag("--coordinator", etcd.url("idgen"));
    let silent = idgen.start();
    silent.pause();
    etcd.members[0].restart();
    etcd.members[0].wait();
    let nodes = idgen.start().client().call("IDGEN.NODES");
    let offsets: Vec<_> = nodes
        .items()
        .iter()
        .map(|node| node.field("clock_offset_ms"))
        .collect();
    assert_eq!(offsets, [Reply::Int(0), Reply::Nil]);
}
