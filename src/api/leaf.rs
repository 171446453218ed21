//! The routes of Meituan's Leaf, whose answer is one bare number.

use super::draw_numbers;
use super::problem::Problem;
use super::request::Call;
use super::response::{ListFormat, Response};
use crate::issue::Fill;

/// The snowflakes of another layout would be lower than those that Leaf has issued, and would in
/// time repeat them.
const LAYOUT: &[u8] = b"leaf";

pub async fn segment(call: &mut Call<'_>) -> Result<Response, Problem> {
    let key = &call.variable;
    // Leaf reads `order.item` as `order`, and on a later Spring it does not. A wrong guess would
    // give the caller IDs that it has had before.
    if key.contains(&b'.') && !call.path.ends_with('/') {
        return Err(Problem::request(
            "Leaf ignores a key's last dot and what follows it; leave that part out, or end the \
             path with a slash to mean the whole key",
        ));
    }
    let mut id = draw_numbers(&mut call.issuer, key, 1, Fill::All)?.await?;
    Ok(ListFormat::PLAIN.respond(move |out| id.write_slice(out)))
}

/// The key means nothing here, as in Leaf.
pub async fn snowflake(call: &mut Call<'_>) -> Result<Response, Problem> {
    if call.issuer.layout(Some(LAYOUT))?.workers().is_none() {
        return Err(Problem::request(
            "this route needs worker IDs that no Leaf server has; add [layouts.leaf] with \
             preset = \"leaf\" and workers = \"512-1023\" to idgen's configuration",
        ));
    }
    let generator = call.issuer.generator(Some(LAYOUT))?.clone();
    let mut id = call.issuer.snowflakes(&generator, 1)?.await?;
    Ok(ListFormat::PLAIN.respond(move |out| id.write_slice(out)))
}
