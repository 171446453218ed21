//! `IDGEN.DECODE` and `IDGEN.RANGE`: from IDs to times, and back.

use jiff::Timestamp;

use crate::clock::UnixMs;
use crate::model::{Decoded, Layout, TagKind};
use crate::redis::call::{Call, Handled, integer, shown};
use crate::redis::error::Error;
use crate::resp::{self, Value};
use crate::segment::SegmentError;

pub fn decode(call: &mut Call<'_>) -> Handled {
    match call.request.len() {
        ..4 => {}
        4 if call.word(2).eq_ignore_ascii_case(b"TAG") => return unscramble(call),
        _ => return Err(Error::syntax()),
    }
    let node = call.node();
    let Decoded {
        layout,
        time,
        fields,
    } = node
        .snowflakes
        .catalog()
        .decode(call.word(1), call.request.get(2), node.clock.wall())?;
    let out = &mut *call.out;
    out.map(1 + 2 * usize::from(time.is_some()) + fields.len());
    out.bulk(b"layout");
    out.bulk(layout.as_bytes());
    if let Some(time) = time {
        out.bulk(b"time");
        out.bulk_short(time);
        out.bulk(b"unix_ms");
        out.integer(time.0);
    }
    for (name, value) in fields {
        out.bulk(name.as_bytes());
        out.integer(value);
    }
    Ok(())
}

fn unscramble(call: &mut Call<'_>) -> Handled {
    let (id, tag) = (integer(call.word(1))?, call.tag(3)?);
    call.later(|service| async move {
        let segments = &service.node.segments;
        let row = match segments.row_in_memory(&tag) {
            Some(row) => row,
            None => segments
                .read_row(&tag)
                .await?
                .ok_or_else(|| SegmentError::Unknown(tag.clone()))?,
        };
        let TagKind::Scrambled(scramble) = &row.options.form else {
            return Err(Error::request(format_args!("tag '{tag}' is not scrambled")));
        };
        let counter = u64::try_from(id).ok().and_then(|id| scramble.counter(id));
        let misfit = || {
            Error::request(format_args!(
                "the IDs of tag '{tag}' have {} digits",
                scramble.digits()
            ))
        };
        Ok(Value::map([(
            "counter",
            counter.ok_or_else(misfit)?.into(),
        )]))
    })
}

pub fn range(call: &mut Call<'_>) -> Handled {
    if call.request.len() > 4 {
        return Err(Error::wrong_arity("idgen.range"));
    }
    let catalog = call.node().snowflakes.catalog();
    let layout = call
        .request
        .get(3)
        .map_or(Ok(catalog.default_layout()), |name| catalog.find(name))?;
    let ends = layout.range(time(call.word(1))?, time(call.word(2))?)?;
    let wide = layout.bits() > Layout::JS_BITS;
    call.reply(Value::array(ends.map(|id| {
        if wide {
            id.to_string().into()
        } else {
            Value::from(id)
        }
    })))
}

fn time(word: &[u8]) -> Result<UnixMs, Error> {
    let text = shown(word);
    resp::integer(word)
        .map(UnixMs)
        .or_else(|| text.parse::<Timestamp>().ok().map(Into::into))
        .ok_or_else(|| {
            Error::request(format_args!(
                "'{text}' is neither Unix milliseconds nor a time such as 2027-01-02T03:04:05Z"
            ))
        })
}
