//! `IDGEN.SNOW`.

use smallvec::smallvec;

use super::ids::{Ids, Style, count_at, leading_name};
use crate::model::Layout;
use crate::redis::Kind;
use crate::redis::call::{Body, Call, Handled};
use crate::segment::Render;

pub fn snow(call: &mut Call<'_>) -> Handled {
    let (snowflakes, name) = (&call.node().snowflakes, leading_name(call));
    let layout = name.map_or(Ok(snowflakes.catalog().default_layout()), |name| {
        snowflakes.catalog().find(name)
    })?;
    let generator = snowflakes.generator(layout)?;
    let array = count_at(call, 1 + usize::from(name.is_some()), generator.max_count())?;
    let style = if layout.bits() > Layout::JS_BITS {
        Style::Decimal
    } else {
        Style::Tag(Render::Plain)
    };

    let wanted = array.unwrap_or_else(|| call.take_repeats());
    let at_hand = generator.try_take(wanted)?;
    let taken = at_hand.map_or(0, |run| run.count);
    call.count_issued(Kind::Snowflake, taken);
    // The copies that this tick could not serve stay in the input, and come round again.
    call.copies = call.copies.min(taken.max(1));
    let missing = array.unwrap_or(call.copies) - taken;
    let mut ids = Ids {
        array,
        runs: at_hand.map_or_else(Default::default, |run| smallvec![run]),
        style,
    };
    if missing == 0 {
        return call.stream(move |out| ids.write(out));
    }
    let (service, generator) = (call.service.clone(), generator.clone());
    call.stream_later(async move {
        ids.runs.extend(generator.take(missing).await?);
        service.count_issued(Kind::Snowflake, missing);
        Ok(Box::new(move |out: &mut _| ids.write(out)) as Body)
    })
}
