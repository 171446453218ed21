//! `SCAN`, `KEYS` and `DBSIZE`, over the store's tags.
//!
//! A cluster client adds up the answers of all nodes, so there each lists only its own slots.

use std::collections::VecDeque;

use parking_lot::Mutex;
use tokio::time::sleep;

use super::ids::array;
use crate::issue::Written;
use crate::model::{Glob, Tag};
use crate::node::slots::SlotMap;
use crate::redis::call::{Call, Handled};
use crate::redis::error::Error;
use crate::redis::words::{integer, shown, upper};
use crate::resp::{Replies, Value};
use crate::store::{DEADLINE, Position};

pub fn scan(call: &mut Call<'_>) -> Handled {
    let Ok(cursor) = shown(call.word(1)).parse() else {
        return Err(Error::request("invalid cursor"));
    };
    let mut pattern = Glob::new(b"*");
    let mut count = 10;
    let mut wants_strings = true;
    let mut words = call.request.from(2);
    while let Some(keyword) = words.next() {
        let value = words.next().ok_or_else(Error::syntax)?;
        match upper(keyword).as_str() {
            "MATCH" => pattern = Glob::new(value),
            "COUNT" if integer(value)? > 0 => count = integer(value)? as usize,
            "TYPE" => wants_strings = value.eq_ignore_ascii_case(b"string"),
            _ => return Err(Error::syntax()),
        }
    }
    let (service, map) = (call.service.clone(), call.state.slot_map());
    call.reply_later(|issuer| async move {
        let mut page = issuer
            .scan(&service.cursors.position(cursor), count, &pattern)
            .await?;
        keep_own(&mut page.tags, map.as_deref());
        let next = match page.more_after {
            Some(last) => service.cursors.advance(cursor, page.rows as u64, last),
            None => 0,
        };
        let tags = if wants_strings { &page.tags[..] } else { &[] };
        let names = Value::array(tags.iter().map(Tag::as_str));
        Ok(Value::array([next.to_string().into(), names]))
    })
}

pub fn keys(call: &mut Call<'_>) -> Handled {
    let pattern = Glob::new(call.word(1));
    let (issuer, map) = (call.issuer().clone(), call.state.slot_map());
    let tags = unless_hung_up(
        call,
        async move { Ok(issuer.tags_matching(&pattern).await?) },
    );
    call.stream_later(async move {
        let mut tags = tags.await?;
        keep_own(&mut tags, map.as_deref());
        let mut tags = tags.into_iter();
        Ok(array(tags.len() as u64, move |out: &mut Replies| {
            while !out.is_full() {
                let Some(tag) = tags.next() else {
                    return Written::All;
                };
                out.bulk(tag.as_bytes());
            }
            Written::Part
        }))
    })
}

pub fn dbsize(call: &mut Call<'_>) -> Handled {
    let (issuer, map) = (call.issuer().clone(), call.state.slot_map());
    let count = unless_hung_up(call, async move {
        match map {
            // The store knows nothing of slots, so every name must be read.
            Some(map) => Ok(issuer.count_kept(|tags| keep_own(tags, Some(&map))).await?),
            None => Ok(issuer.count_tags().await?),
        }
    });
    call.reply_later(|_| count)
}

/// Ends long work that nobody seems to wait for. A client that has closed its side may still read,
/// as `nc` does, so it gets some time.
fn unless_hung_up<T, F: Future<Output = Result<T, Error>>>(
    call: &mut Call<'_>,
    work: F,
) -> impl Future<Output = Result<T, Error>> + use<T, F> {
    let input_ended = call.state.input_ended.get_or_insert_default().clone();
    async move {
        let hung_up = async {
            input_ended.cancelled().await;
            sleep(DEADLINE).await;
        };
        tokio::select! {
            biased;
            outcome = work => outcome,
            () = hung_up => Err(Error::request(
                "stopped, because the client has closed its side of the connection; keep it open \
                 until the reply has come",
            )),
        }
    }
}

fn keep_own(tags: &mut Vec<Tag>, map: Option<&SlotMap>) {
    if let Some(map) = map {
        tags.retain(|tag| map.is_own(tag.as_bytes()));
    }
}

/// The tags at which this node's latest cursors ended.
///
/// Clients need a cursor to be a number, so it holds how many rows came before. No tag is ever
/// deleted, so skipping that many misses none, on any node. But that takes time in proportion, so
/// a node remembers its latest cursors, and tells them apart by their random low bits.
#[derive(Default)]
pub struct Cursors(Mutex<VecDeque<(u64, Tag)>>);

impl Cursors {
    const REMEMBERED: usize = 256;
    const RANDOM_BITS: u32 = 20;

    fn position(&self, cursor: u64) -> Position {
        match self.0.lock().iter().find(|(known, _)| *known == cursor) {
            Some((_, last)) => Position::After(last.clone()),
            None => Position::Offset(cursor >> Self::RANDOM_BITS),
        }
    }

    /// The cursor that is `rows` further on, where the row before it is `last`.
    fn advance(&self, cursor: u64, rows: u64, last: Tag) -> u64 {
        let offset = (cursor >> Self::RANDOM_BITS) + rows;
        let next = offset << Self::RANDOM_BITS | rand::random_range(0..1 << Self::RANDOM_BITS);
        let mut remembered = self.0.lock();
        remembered.truncate(Self::REMEMBERED - 1);
        remembered.push_front((next, last));
        next
    }
}
