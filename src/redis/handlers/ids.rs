//! What the commands that issue IDs share: their `count`, and writing many IDs a slice at a time.

use crate::model::{Run, Runs};
use crate::redis::call::{Call, Written, integer};
use crate::redis::error::{Cause, Error};
use crate::resp::Replies;
use crate::segment::Render;

/// How many IDs are written before other connections get a turn: about 100 µs of work.
const SLICE: u64 = 4096;
const SCRAMBLED_SLICE: u64 = 256;

#[derive(Clone)]
pub enum Style {
    Tag(Render),
    /// For IDs that JavaScript would round.
    Decimal,
}

/// IDs that are yet to be written, as one array or as one reply each.
pub struct Ids {
    /// The array's length, until its header is written.
    pub array: Option<u64>,
    pub runs: Runs,
    pub style: Style,
}

impl Ids {
    #[inline]
    pub fn write(&mut self, out: &mut Replies) -> Written {
        if let Some(length) = self.array.take() {
            out.array(length as usize);
        }
        let mut left = if matches!(self.style, Style::Tag(Render::Scrambled(_))) {
            SCRAMBLED_SLICE
        } else {
            SLICE
        };
        for run in self.runs.iter_mut().filter(|run| run.count > 0) {
            let slice = run.split_to(left);
            write_run(slice, &self.style, out);
            left -= slice.count;
            if run.count > 0 {
                return Written::Part;
            }
        }
        Written::All
    }
}

#[inline]
fn write_run(run: Run, style: &Style, out: &mut Replies) {
    match style {
        Style::Tag(Render::Plain) => write_integers(run, out),
        Style::Decimal => write_each(run, 0, out, |out, id| {
            out.bulk(itoa::Buffer::new().format(id).as_bytes())
        }),
        Style::Tag(Render::Scrambled(scramble)) => run
            .ids()
            .map(scramble.permutation())
            .for_each(|id| out.integer(id)),
        Style::Tag(Render::Formatted(period)) => {
            write_each(run, period.suffix().len(), out, |out, counter| {
                out.bulk_of(&period.pieces(itoa::Buffer::new().format(counter)));
            })
        }
    }
}

#[inline]
pub fn write_integers(run: Run, out: &mut Replies) {
    write_each(run, 0, out, |out, id| out.integer(id));
}

#[inline]
fn write_each(run: Run, trailing: usize, out: &mut Replies, write: impl Fn(&mut Replies, u64)) {
    if run.stride == 1 && run.count > 1 {
        out.count_up(run.first, run.count, trailing, write);
    } else {
        run.ids().for_each(|id| write(out, id));
    }
}

/// The optional count at `index`, which must be the last word of the request.
#[inline]
pub fn count_at(call: &Call<'_>, index: usize, most: u64) -> Result<Option<u64>, Error> {
    let Some(word) = call.request.get(index) else {
        return Ok(None);
    };
    if call.request.len() > index + 1 {
        return Err(Error::wrong_arity(
            &String::from_utf8_lossy(call.word(0)).to_lowercase(),
        ));
    }
    let most = most.min(call.service.settings.max_count);
    match integer(word)? {
        ..1 => Err(Error::request(format_args!("count is from 1 to {most}"))),
        count if count as u64 > most => Err(Error::permanent(
            Cause::Limit,
            format_args!("count is at most {most}"),
        )),
        count => Ok(Some(count as u64)),
    }
}

/// The word after the command's name, unless that is already the count.
#[inline]
pub fn leading_name<'a>(call: &Call<'a>) -> Option<&'a [u8]> {
    call.request
        .get(1)
        .filter(|word| word.first().is_some_and(u8::is_ascii_alphabetic))
}
