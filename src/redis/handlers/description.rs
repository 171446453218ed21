//! Descriptions as replies.

use crate::issue::{Description, Field};
use crate::resp::Replies;

/// Writes the description as a map.
#[inline]
pub fn write(description: &impl Description, out: &mut Replies) {
    let mut fields = 0;
    description.describe(|_, _| fields += 1);
    out.map(fields);
    description.describe(
        #[inline(always)]
        |name, value| {
            out.bulk(name.as_bytes());
            match value {
                Field::Absent => out.null(),
                Field::Flag(flag) => out.integer(u8::from(flag)),
                Field::Integer(number) => out.integer(number),
                Field::Id(id) => out.integer(id),
                Field::Text(text) => out.bulk(text.as_bytes()),
                Field::Time(time) => out.bulk_short(time),
            }
        },
    );
}
