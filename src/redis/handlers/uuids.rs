//! `IDGEN.UUID`.

use uuid::fmt::Hyphenated;

use super::ids::{count_at, leading_name};
use crate::node::UuidVersion;
use crate::redis::Kind;
use crate::redis::call::{Call, Handled, Written, shown};
use crate::redis::error::Error;

/// How many UUIDs are made before other connections get a turn.
const SLICE: u64 = 1024;

pub fn uuid(call: &mut Call<'_>) -> Handled {
    let name = leading_name(call);
    let version = match name {
        None | Some(b"V7" | b"v7") => UuidVersion::V7,
        Some(b"V4" | b"v4") => UuidVersion::V4,
        Some(other) => {
            return Err(Error::request(format_args!(
                "unknown UUID version '{}'; use V7 or V4",
                shown(other)
            )));
        }
    };
    let array = count_at(call, 1 + usize::from(name.is_some()), u64::MAX)?;
    let mut left = array.unwrap_or_else(|| call.take_repeats());
    call.count_issued(Kind::Uuid, left);
    if array.is_some() {
        call.out.array(left as usize);
    }
    let node = call.service.node.clone();
    call.stream(move |out| {
        let mut text = [0; Hyphenated::LENGTH];
        node.uuids.make(version, left.min(SLICE), |uuid| {
            out.bulk(uuid.hyphenated().encode_lower(&mut text).as_bytes())
        });
        left = left.saturating_sub(SLICE);
        if left == 0 {
            Written::All
        } else {
            Written::Part
        }
    })
}
