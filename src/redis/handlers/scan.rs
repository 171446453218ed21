//! `SCAN`, `KEYS` and `DBSIZE`, over the store's tags.

use std::collections::VecDeque;

use parking_lot::Mutex;

use crate::model::{Glob, Tag};
use crate::redis::call::{Body, Call, Handled, Written, integer, shown, upper};
use crate::redis::error::Error;
use crate::resp::{Replies, Value};
use crate::store::Position;

const LONGEST_PAGE: usize = 5000;

/// Clients need a cursor to be a number, so it holds how many rows came before. No tag is ever
/// deleted, so skipping that many misses none, on any node. But that takes time in proportion, so
/// a node remembers where its latest cursors ended, and tells them apart by their low bits.
#[derive(Default)]
pub struct Cursors(Mutex<VecDeque<(u64, Tag)>>);

impl Cursors {
    const REMEMBERED: usize = 256;
    const RANDOM_BITS: u32 = 20;

    fn open(&self, cursor: u64) -> (u64, Position) {
        let rows = cursor >> Self::RANDOM_BITS;
        let remembered = self
            .0
            .lock()
            .iter()
            .find(|(known, _)| *known == cursor)
            .map(|(_, tag)| tag.clone());
        (
            rows,
            remembered.map_or(Position::Offset(rows), Position::After),
        )
    }

    fn issue(&self, rows: u64, last: Tag) -> u64 {
        let cursor = rows << Self::RANDOM_BITS | rand::random_range(0..1 << Self::RANDOM_BITS);
        let mut remembered = self.0.lock();
        remembered.truncate(Self::REMEMBERED - 1);
        remembered.push_front((cursor, last));
        cursor
    }
}

pub fn scan(call: &mut Call<'_>) -> Handled {
    let cursor = shown(call.word(1))
        .parse()
        .map_err(|_| Error::request("invalid cursor"))?;
    let (mut pattern, mut count, mut strings) = (Glob::new(b"*"), 10, true);
    let mut words = call.request.from(2);
    while let Some(keyword) = words.next() {
        let value = words.next().ok_or_else(Error::syntax)?;
        match &*upper(keyword) {
            "MATCH" => pattern = Glob::new(value),
            "COUNT" if integer(value)? > 0 => count = (integer(value)? as usize).min(LONGEST_PAGE),
            "TYPE" => strings = value.eq_ignore_ascii_case(b"string"),
            _ => return Err(Error::syntax()),
        }
    }
    call.later(|service| async move {
        let (rows, from) = service.cursors.open(cursor);
        // One more than asked for shows whether the scan is over.
        let mut page = service.node.segments.scan(&from, count + 1).await?;
        let mut next = 0;
        if page.len() > count {
            page.truncate(count);
            next = service
                .cursors
                .issue(rows + count as u64, page[count - 1].clone());
        }
        let names = page
            .iter()
            .filter(|tag| strings && is_shown(tag, &pattern))
            .map(Tag::as_str);
        Ok(Value::Array(vec![
            next.to_string().into(),
            Value::array(names),
        ]))
    })
}

pub fn keys(call: &mut Call<'_>) -> Handled {
    let (service, pattern) = (call.service.clone(), Glob::new(call.word(1)));
    call.stream_later(async move {
        let (mut matches, mut from) = (Vec::new(), Some(Position::Offset(0)));
        while let Some(position) = from {
            let page = service.node.segments.scan(&position, LONGEST_PAGE).await?;
            from = page.get(LONGEST_PAGE - 1).cloned().map(Position::After);
            matches.extend(page.into_iter().filter(|tag| is_shown(tag, &pattern)));
        }
        let (mut length, mut matches) = (Some(matches.len()), matches.into_iter());
        Ok(Box::new(move |out: &mut Replies| {
            length
                .take()
                .into_iter()
                .for_each(|length| out.array(length));
            while !out.is_full() {
                let Some(tag) = matches.next() else {
                    return Written::All;
                };
                out.bulk(tag.as_bytes());
            }
            Written::Part
        }) as Body)
    })
}

pub fn dbsize(call: &mut Call<'_>) -> Handled {
    call.later(|service| async move { Ok(service.node.segments.count().await?) })
}

fn is_shown(tag: &Tag, pattern: &Glob) -> bool {
    !tag.is_period() && pattern.matches(tag.as_bytes())
}
