//! The traps of etcd.

use std::sync::Arc;
use std::sync::LazyLock;

use etcd_client::{Client, Permission};
use idgen::store::etcd;
use idgen::store::{Coordinator, SwapGuard};

use crate::common::{refused, unavailable};
use crate::coordinator::{MINUTE, keys};
use crate::network::patiently;
use crate::services::{Certificates, Etcd, Proxy};

static SERVER: LazyLock<SwapGuard> = LazyLock::new(SwapGuard::default);

fn connect(url: &str) -> Arc<dyn Coordinator> {
    etcd::connect(&url.parse().unwrap()).unwrap()
}

#[tokio::test]
async fn calls_pass_over_a_silent_or_dead_member() {
    let etcd = Etcd::start(3);
    let leader = etcd.leader();
    let [follower, last] = [1, 2].map(|step| &etcd.members[(leader + step) % 3]);
    let leader = &etcd.members[leader];
    let url = format!(
        "etcd://{},{},{}/idgen",
        follower.endpoint(),
        leader.endpoint(),
        last.endpoint()
    );
    let (warm, cold) = (connect(&url), connect(&url));
    warm.put("report", "value", MINUTE).await.unwrap();
    let expires_in = async || {
        patiently(async || warm.list("report").await).await.entries[0]
            .expires_in
            .unwrap()
    };
    expires_in().await;

    follower.pause();
    let (listed, swapped) = tokio::join!(warm.list(""), cold.swap(&SERVER, "key", None, "0"));
    assert_eq!((listed.map(drop), swapped), (Ok(()), Ok(true)));
    for count in 0..20 {
        assert!(
            warm.swap(
                &SERVER,
                "key",
                Some(&count.to_string()),
                &(count + 1).to_string()
            )
            .await
            .unwrap()
        );
    }
    follower.resume();

    // The next leader starts every lease afresh.
    let before = expires_in().await;
    leader.kill();
    assert_eq!(
        patiently(async || cold.list("key").await).await.entries[0].value,
        "20"
    );
    assert!(expires_in().await < before);

    // One member of three still has the data, and cannot know that it is current.
    follower.kill();
    unavailable(warm.list("").await, "etcd at");
}

#[tokio::test]
async fn a_swap_without_an_answer_is_unknown() {
    let etcd = Etcd::start(1);
    let (member, proxy) = (&etcd.members[0], Proxy::to(etcd.members[0].port()));
    let coordinator = connect(&format!(
        "etcd://127.0.0.1:{},{}/idgen",
        proxy.port(),
        member.endpoint()
    ));
    proxy.lose_replies_from("applied");
    unavailable(
        coordinator.swap(&SERVER, "key", None, "applied").await,
        "no answer",
    );
    assert_eq!(
        coordinator.list("").await.unwrap().entries[0].value,
        "applied"
    );
}

#[tokio::test]
async fn etcd_may_start_later_and_list_at_length() {
    let etcd = Etcd::start(1);
    etcd.members[0].kill();
    let (coordinator, neighbour) = (connect(&etcd.url("ids")), connect(&etcd.url("ids2")));
    unavailable(coordinator.list("").await, "refused");
    etcd.members[0].restart();
    etcd.members[0].wait();

    // Together these are past gRPC's usual limit of 4 MiB for a message.
    for key in ["1", "2", "3", "4", "5"] {
        assert!(
            coordinator
                .swap(&SERVER, key, None, &"v".repeat(1 << 20))
                .await
                .unwrap()
        );
    }
    neighbour.put("6", "value", MINUTE).await.unwrap();
    assert_eq!(keys(&*coordinator, "").await, ["1", "2", "3", "4", "5"]);
}

#[tokio::test]
async fn a_login_is_checked_and_renewed() {
    let etcd = Etcd::with_options(1, &["bcrypt-cost=4", "auth-token-ttl=1"]);
    let endpoint = etcd.members[0].endpoint();
    let mut admin = Client::connect([&endpoint], None).await.unwrap();
    for name in ["root", "ids"] {
        admin.user_add(name, "se/cret", None).await.unwrap();
        admin.role_add(name).await.unwrap();
        admin.user_grant_role(name, name).await.unwrap();
    }
    admin
        .role_grant_permission("ids", Permission::read_write("/idgen/").with_prefix())
        .await
        .unwrap();
    admin.auth_enable().await.unwrap();

    for (login, prefix) in [
        ("", "idgen"),
        ("ids:wrongsecret@", "idgen"),
        ("ids:se%2Fcret@", "other"),
    ] {
        let outcome = connect(&format!("etcd://{login}{endpoint}/{prefix}"))
            .list("")
            .await;
        assert!(!refused(outcome, &["user and password"]).contains("cret"));
    }
    let coordinator = connect(&format!("etcd://ids:se%2Fcret@{endpoint}/idgen"));
    coordinator.put("report", "value", MINUTE).await.unwrap();
    // Using the token would keep it alive, so its end cannot be polled for.
    tokio::time::sleep(MINUTE / 24).await;
    assert!(
        coordinator
            .swap(&SERVER, "key", None, "value")
            .await
            .unwrap()
    );
    assert_eq!(keys(&*coordinator, "").await, ["key", "report"]);
}

#[tokio::test]
async fn tls_checks_both_sides() {
    let (ours, theirs) = (Certificates::generate(), Certificates::generate());
    let files = [
        ("cert", &ours.cert),
        ("key", &ours.key),
        ("trusted-ca", &ours.ca),
    ];
    let [cert, key, ca] = files.map(|(kind, path)| format!("{kind}-file={path}"));
    let etcd = Etcd::with_options(1, &[&cert, &key, &ca, "client-cert-auth"]);
    let url = |ca: &str| {
        format!(
            "{}?ca={ca}&cert={}&key={}",
            etcd.url("idgen"),
            ours.cert,
            ours.key
        )
    };

    assert!(
        connect(&url(&ours.ca))
            .swap(&SERVER, "key", None, "value")
            .await
            .unwrap()
    );
    unavailable(connect(&url(&theirs.ca)).list("").await, &theirs.ca);
    unavailable(connect(&etcd.url("idgen")).list("").await, "certificate");
    unavailable(
        connect(&format!("{}?ca={}", etcd.url("idgen"), ours.ca))
            .list("")
            .await,
        "etcd at",
    );
    // A key where the authority should be, and another certificate's key.
    let mismatched = url(&ours.ca).replace(&ours.key, &theirs.key);
    for (url, file) in [(url(&ours.key), &ours.key), (mismatched, &theirs.key)] {
        refused(etcd::connect(&url.parse().unwrap()), &[file]);
    }
    let missing = format!("{}.missing", ours.ca);
    refused(etcd::connect(&url(&missing).parse().unwrap()), &[&missing]);
}
