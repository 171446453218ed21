//! Pipelined commands that need the store share round trips, and still take effect in order.

use std::future::poll_fn;
use std::task::Poll;

use idgen::redis::{Pause, Session};
use idgen::resp::Replies;
use tokio::time::{Instant, timeout_at};

use super::sessions::service;
use crate::rig::Process;

pub fn connect(node: &Process) -> Session {
    Session::open(&service(node.issuer()), "client".into()).unwrap()
}

/// Sends the commands at once, and returns the lines of the replies that come before `end`.
pub async fn pipeline(
    session: &mut Session,
    commands: impl IntoIterator<Item = String>,
    end: Instant,
) -> Vec<String> {
    let input: String = commands.into_iter().map(|line| line + "\n").collect();
    let (mut input, mut out, mut received) = (input.as_bytes(), Replies::default(), Vec::new());
    let run = poll_fn(|cx| {
        let pause = session.run(&mut input, &mut out, cx);
        received.append(&mut out.bytes);
        match pause {
            Pause::NeedsInput | Pause::Closing => return Poll::Ready(()),
            Pause::TurnOver => cx.waker().wake_by_ref(),
            Pause::Waiting => {}
        }
        Poll::Pending
    });
    let _ = timeout_at(end, run).await;
    let text = String::from_utf8(received).unwrap();
    text.lines().map(String::from).collect()
}
