//! The routes of Didi's Tinyid. Its Java client takes whole segments, and issues their IDs itself.

use hyper::StatusCode;
use serde_json::Value;

use super::draw_numbers;
use super::problem::Problem;
use super::request::Call;
use super::response::{self, Items, JSON, ListFormat, Response, TEXT};
use crate::issue::{Fill, Id};
use crate::model::Tag;

/// The values of `code` for a token that gives no access to the tag, and for any other error.
const TOKEN_ERROR: u8 = 5;
const SYSTEM_ERROR: u8 = 6;

/// A client asks for its next segment when it has used this much of the one that it has.
const LOADING_PERCENT: u64 = 20;

const IDS: ListFormat = ListFormat {
    media_type: JSON,
    opening: r#"{"data":["#,
    items: Items::Bare,
    closing: r#"],"code":200,"message":""}"#,
};

/// The two forms in which Tinyid gives each answer.
#[derive(Clone, Copy)]
pub enum Form {
    Json,
    /// Numbers with commas between them.
    Simple,
}

pub async fn ids(call: &mut Call<'_>, form: Form) -> Result<Response, Problem> {
    let tag = tag(call)?;
    let count = call.parameters.count("batchSize")?;
    let mut ids = draw_numbers(&mut call.issuer, tag.as_bytes(), count, Fill::All)?.await?;
    let format = match form {
        Form::Json => &IDS,
        Form::Simple => &ListFormat::PLAIN,
    };
    Ok(format.respond(move |out| ids.write_slice(out)))
}

/// One step of the tag's IDs: those above `currentId`, up to and including `maxId`.
pub async fn segment(call: &mut Call<'_>, form: Form) -> Result<Response, Problem> {
    let tag = tag(call)?;
    let info = match call.issuer.tag_info_in_memory(tag.clone()) {
        Some(info) => info,
        None => call.issuer.tag_info(tag)?.await?,
    };
    let step = info.options.step.into();
    let tag = info.tag.as_bytes();
    let mut block = draw_numbers(&mut call.issuer, tag, step, Fill::Consecutive)?.await?;
    block.keep_last();
    let [Id::Integer(max)] = block.into_vec()[..] else {
        unreachable!("a block is of plain numbers");
    };
    let current = max - step;
    let loading = current + step * LOADING_PERCENT / 100;
    Ok(match form {
        Form::Simple => response::whole(TEXT, format!("{current},{loading},{max},1,0")),
        Form::Json => {
            let ids = format!(r#""maxId":{max},"loadingId":{loading},"currentId":{current}"#);
            let data = format!(r#"{{{ids},"delta":1,"remainder":0}}"#);
            let body = format!(r#"{{"data":{data},"code":200,"message":""}}"#);
            response::whole(JSON, body)
        }
    })
}

/// Adds the members in which Tinyid's callers look for an error.
pub fn extend(problem: Problem) -> Problem {
    let code = match problem.status() {
        StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN | StatusCode::NOT_FOUND => TOKEN_ERROR,
        _ => SYSTEM_ERROR,
    };
    let message = problem.detail().to_owned();
    problem
        .with_member("data", Value::Null)
        .with_member("code", code)
        .with_member("message", message)
}

fn tag(call: &Call<'_>) -> Result<Tag, Problem> {
    match call.parameters.bytes("bizType") {
        Some(name) => Ok(Tag::parse(name)?),
        None => Err(Problem::request("bizType is missing; it names the tag")),
    }
}
