//! idgen's own routes, which `openapi.json` describes.

use super::parameters::number;
use super::problem::Problem;
use super::request::Call;
use super::response::{self, Items, JSON, ListFormat, Response};
use crate::issue::{DrawRequest, Fill, Id, IdWriter, Queueing, UuidVersion, Written};
use crate::model::{DocumentTime, Tag};

/// IDs are always strings, because JavaScript would round a large number.
const IDS: ListFormat = ListFormat {
    media_type: JSON,
    opening: r#"{"ids":["#,
    items: Items::JsonStrings,
    closing: "]}",
};

pub async fn tag_ids(call: &mut Call<'_>) -> Result<Response, Problem> {
    let (count, at) = (call.parameters.count("count")?, document_time(call)?);
    if let Some(key) = call.idempotency_key {
        if count != 1 {
            return Err(Problem::request(
                "an Idempotency-Key gets one ID; leave out count",
            ));
        }
        let id = call.issuer.number(&call.variable, key, at)?.await?;
        return Ok(IDS.respond(move |out| {
            match &id {
                Id::Integer(number) => out.write_integer(*number),
                Id::Text(text) => out.write_text(&[text]),
            }
            Written::All
        }));
    }
    let request = DrawRequest {
        count,
        fill: Fill::All,
        takes_text: true,
        at,
        creates: true,
    };
    let draw = call.issuer.draw(&call.variable, request, Queueing::Any)?;
    let mut ids = draw.await?;
    Ok(IDS.respond(move |out| ids.write_slice(out)))
}

pub async fn snowflakes(call: &mut Call<'_>) -> Result<Response, Problem> {
    let count = call.parameters.count("count")?;
    let layout = call.parameters.bytes("layout");
    let generator = call.issuer.generator(layout)?.clone();
    let mut ids = call.issuer.snowflakes(&generator, count)?.await?;
    Ok(IDS.respond(move |out| ids.write_slice(out)))
}

pub fn uuids(call: &mut Call<'_>) -> Result<Response, Problem> {
    let version = match call.parameters.text("version") {
        None | Some("7" | "v7" | "V7") => UuidVersion::V7,
        Some("4" | "v4" | "V4") => UuidVersion::V4,
        Some(other) => {
            return Err(Problem::request(format_args!(
                "unknown UUID version '{other:.64}'; use 7 or 4"
            )));
        }
    };
    let count = call.parameters.count("count")?;
    let mut uuids = call.issuer.uuids(version, count)?;
    Ok(IDS.respond(move |out| uuids.write_slice(out)))
}

pub async fn decode(call: &Call<'_>) -> Result<Response, Problem> {
    let id = &call.variable;
    match (
        call.parameters.bytes("layout"),
        call.parameters.bytes("tag"),
    ) {
        (layout, None) => Ok(response::describing(&call.issuer.decoder(layout)(id)?)),
        (None, Some(tag)) => {
            let id = number("the ID", &String::from_utf8_lossy(id))?;
            let counter = call.issuer.unscramble(Tag::parse(tag)?, id).await?;
            let body = format!(r#"{{"counter":"{counter}"}}"#);
            Ok(response::whole(JSON, body))
        }
        (Some(_), Some(_)) => Err(Problem::request("give a layout or a tag, not both")),
    }
}

pub async fn tag_info(call: &Call<'_>) -> Result<Response, Problem> {
    let tag = Tag::parse(&call.variable)?;
    let info = match document_time(call)? {
        Some(time) => call.issuer.period_info(tag, time)?.await?,
        None => call.issuer.tag_info(tag)?.await?,
    };
    Ok(response::describing(&info))
}

pub fn open_api() -> Response {
    response::whole(JSON, include_str!("openapi.json"))
}

fn document_time(call: &Call<'_>) -> Result<Option<DocumentTime>, Problem> {
    let text = call.parameters.bytes("at");
    Ok(text.map(DocumentTime::parse).transpose()?)
}
