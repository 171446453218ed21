//! `INCR`, `INCRBY` and `IDGEN.SEG`: IDs from a tag.

use super::ids::{Ids, Style, count_at, write_integers};
use crate::model::Run;
use crate::redis::Kind;
use crate::redis::call::{Body, Call, Handled, Written, errors, integer};
use crate::redis::error::Error;
use crate::segment::{Counters, DrawRequest, Drawn, Fill, PendingDraw, Queueing, Redeemed};

pub fn incr(call: &mut Call<'_>) -> Handled {
    one_each(call, false)
}

pub fn incrby(call: &mut Call<'_>) -> Handled {
    match integer(call.word(2))? {
        1 => incr(call),
        count @ 2.. => draw(
            call,
            DrawRequest {
                count: count as u64,
                fill: Fill::Consecutive,
                takes_text: false,
            },
        ),
        _ => Err(Error::request(
            "the increment must be at least 1: anything less could issue IDs twice",
        )),
    }
}

pub fn seg(call: &mut Call<'_>) -> Handled {
    match count_at(call, 2, u64::MAX)? {
        Some(count) => draw(
            call,
            DrawRequest {
                count,
                fill: Fill::All,
                takes_text: true,
            },
        ),
        None => one_each(call, true),
    }
}

/// One ID for this request, and one for each identical request that follows it. The copies that
/// the buffer cannot serve stay in the input, and come round again.
#[inline]
fn one_each(call: &mut Call<'_>, takes_text: bool) -> Handled {
    let count = call.take_repeats();
    call.state.prefetcher.look(
        &call.input[count as usize * call.length..],
        &call.service.node.segments,
    );
    if call.owed.is_empty()
        && let Some(run) = call.node().segments.try_take(call.word(1), count)
    {
        call.copies = run.count;
        call.count_issued(Kind::Segment, run.count);
        write_integers(run, call.out);
        return Ok(());
    }
    draw(
        call,
        DrawRequest {
            count,
            fill: Fill::Partial,
            takes_text,
        },
    )
}

fn draw(call: &mut Call<'_>, want: DrawRequest) -> Handled {
    let turn = if call.owed.is_empty() {
        Queueing::Any
    } else {
        Queueing::AfterWaiters
    };
    match call.node().segments.draw(call.word(1), want, turn)? {
        Drawn::Now(grant) => {
            let count = grant.count();
            call.count_issued(Kind::Segment, count);
            call.copies = call.copies.min(count);
            let mut ids = reply(grant, want);
            call.stream(move |out| ids.write(out))
        }
        Drawn::Later(ticket) => wait(call, ticket, want),
    }
}

#[cold]
fn wait(call: &mut Call<'_>, ticket: PendingDraw, want: DrawRequest) -> Handled {
    let service = call.service.clone();
    call.stream_later(async move {
        let Redeemed { grant, shortfall } = service.node.segments.redeem(ticket).await?;
        service.count_issued(Kind::Segment, grant.count());
        let mut refusals = shortfall.map(|error| errors(error.into(), want.count - grant.count()));
        let mut ids = reply(grant, want);
        Ok(
            Box::new(move |out: &mut _| match (ids.write(out), &mut refusals) {
                (Written::All, Some(refusals)) => refusals(out),
                (written, _) => written,
            }) as Body,
        )
    })
}

#[inline]
fn reply(grant: Counters, want: DrawRequest) -> Ids {
    let Counters { mut runs, look } = grant;
    if want.fill == Fill::Consecutive {
        runs[0] = Run {
            first: runs[0].last(),
            count: 1,
            stride: 1,
        };
    }
    Ids {
        array: (want.fill == Fill::All).then_some(want.count),
        runs,
        style: Style::Tag(look),
    }
}
