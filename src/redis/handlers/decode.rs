//! `IDGEN.DECODE` and `IDGEN.RANGE`: from IDs to times, and back.

use super::description;
use crate::model::TimeSpan;
use crate::redis::call::{Call, Handled};
use crate::redis::error::Error;
use crate::redis::words::{positive, shown};
use crate::resp::Value;

pub fn decode(call: &mut Call<'_>) -> Handled {
    match call.request.len() {
        ..4 => {}
        4 if call.word(2).eq_ignore_ascii_case(b"TAG") => return unscramble(call),
        _ => return Err(Error::syntax()),
    }
    let decode = call.service.issuer.decoder(call.request.get(2));
    description::write(&decode(call.word(1))?, call.out());
    call.answer_similar(|call, id| {
        description::write(&decode(id).ok()?, call.out());
        Some(())
    });
    Ok(())
}

fn unscramble(call: &mut Call<'_>) -> Handled {
    let (id, tag) = (positive(call.word(1))?, call.tag(3)?);
    call.reply_later(|issuer| async move {
        let counter = issuer.unscramble(tag, id).await?;
        Ok(Value::map([("counter", counter.into())]))
    })
}

pub fn range(call: &mut Call<'_>) -> Handled {
    if call.request.len() > 4 {
        return Err(Error::wrong_arity("idgen.range"));
    }
    let span = TimeSpan {
        first: time(call.word(1))?.first,
        last: time(call.word(2))?.last,
    };
    let bounds = call.service.issuer.range(call.request.get(3), span)?;
    call.reply(Value::array(bounds))
}

fn time(word: &[u8]) -> Result<TimeSpan, Error> {
    TimeSpan::parse(&shown(word)).map_err(Error::request)
}
