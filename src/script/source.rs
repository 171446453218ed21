//! A script's text: its digest, its shebang line, and the chunk that is compiled for it.

use std::fmt;

use bstr::ByteSlice;
use mlua::chunk::ChunkMode;
use mlua::{Function, Lua, LuaOptions, StdLib};
use ring::digest::{SHA1_FOR_LEGACY_USE_ONLY, digest};

use super::error::{ScriptError, one_line};
use super::limits::MAX_SOURCE_BYTES;

/// The name of the value that is put in the middle of every `..`. See `sandbox.lua`.
const JOINER: &str = "__idgen_joiner";

/// A SHA-1 digest in lower-case hexadecimal, by which clients name a script.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Sha([u8; 40]);

impl Sha {
    pub fn of(text: &[u8]) -> Self {
        let mut digits = [0; 40];
        let digest = digest(&SHA1_FOR_LEGACY_USE_ONLY, text);
        for (pair, byte) in digits.chunks_mut(2).zip(digest.as_ref()) {
            pair[0] = b"0123456789abcdef"[usize::from(byte >> 4)];
            pair[1] = b"0123456789abcdef"[usize::from(byte & 15)];
        }
        Self(digits)
    }

    /// The digest as a client wrote it, in either case.
    pub(super) fn parse(text: &[u8]) -> Option<Self> {
        let mut digits: [u8; 40] = text.try_into().ok()?;
        digits.make_ascii_lowercase();
        Some(Self(digits))
    }

    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }
}

impl fmt::Display for Sha {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.as_bstr().fmt(f)
    }
}

/// A script that is known to compile.
#[derive(Debug)]
pub struct Script {
    source: Box<[u8]>,
    sha: Sha,
    read_only: bool,
    chunk: Vec<u8>,
}

impl Script {
    pub fn new(source: &[u8]) -> Result<Self, ScriptError> {
        if source.len() > MAX_SOURCE_BYTES {
            return Err(ScriptError::TooLong);
        }
        if source.contains_str(JOINER) {
            return Err(ScriptError::Syntax(format!(
                "the name {JOINER} is reserved"
            )));
        }
        let (flags, body) = split_shebang(source)?;
        // As locals these are new in each run. They share the first line, to keep line numbers.
        // The variable to be closed forbids tail calls, which would lose an error's line.
        let locals = format!("local _ENV, {JOINER}, redis, KEYS, ARGV, _ <close> = ...; ");
        let mut chunk = locals.into_bytes();
        insert_joiners(body, &mut chunk);
        let script = Self {
            source: source.into(),
            sha: Sha::of(source),
            read_only: flags.contains(&"no-writes"),
            chunk,
        };
        script.compile(&Lua::new_with(StdLib::NONE, LuaOptions::new())?)?;
        Ok(script)
    }

    pub fn source(&self) -> &[u8] {
        &self.source
    }

    pub fn sha(&self) -> Sha {
        self.sha
    }

    /// Whether the shebang line has the flag `no-writes`, which the caller must enforce.
    pub fn is_read_only(&self) -> bool {
        self.read_only
    }

    pub(super) fn compile(&self, lua: &Lua) -> Result<Function, ScriptError> {
        let chunk = lua.load(&self.chunk).set_name("@user_script");
        match chunk.set_mode(ChunkMode::Text).into_function() {
            Ok(function) => Ok(function),
            Err(mlua::Error::SyntaxError { message, .. }) => {
                Err(ScriptError::Syntax(one_line(message.as_bytes())))
            }
            Err(error) => Err(error.into()),
        }
    }
}

/// The flags of a first line such as `#!lua flags=no-writes`, and the text after that line.
fn split_shebang(source: &[u8]) -> Result<(Vec<&'static str>, &[u8]), ScriptError> {
    const FLAGS: [&str; 5] = [
        "no-writes",
        "allow-oom",
        "allow-stale",
        "no-cluster",
        "allow-cross-slot-keys",
    ];
    let refuse = |message: String| Err(ScriptError::Shebang(message));
    let mut flags = Vec::new();
    if !source.starts_with(b"#!") {
        return Ok((flags, source));
    }
    let Some(end) = source.find_byte(b'\n') else {
        return refuse("Invalid script shebang".into());
    };
    let line = one_line(&source[..end]);
    let mut words = line.split_ascii_whitespace();
    let engine = words.next().unwrap_or_default();
    if engine != "#!lua" {
        return refuse(format!("Unexpected engine in script shebang: {engine}"));
    }
    for word in words {
        let Some(names) = word.strip_prefix("flags=") else {
            return refuse(format!("Unknown lua shebang option: {word}"));
        };
        for name in names.split_terminator(',') {
            match FLAGS.into_iter().find(|flag| *flag == name) {
                Some(flag) => flags.push(flag),
                None => return refuse(format!("Unexpected flag in script shebang: {name}")),
            }
        }
    }
    Ok((flags, &source[end..]))
}

/// Copies Lua text, with each `a .. b` outside strings and comments as `a .. JOINER .. b`.
fn insert_joiners(mut text: &[u8], chunk: &mut Vec<u8>) {
    while !text.is_empty() {
        let (token, rest) = text.split_at(token_length(text));
        chunk.extend_from_slice(token);
        if token == b".." {
            chunk.extend_from_slice(format!(" {JOINER} .. ").as_bytes());
        }
        text = rest;
    }
}

/// The length of the string, comment or dots that `text` begins with, or else 1.
fn token_length(text: &[u8]) -> usize {
    match text {
        [b'.', b'.', b'.', ..] => 3,
        [b'.', b'.', ..] => 2,
        [b'-', b'-', comment @ ..] => {
            let line_length = || comment.find_byteset(b"\r\n").unwrap_or(comment.len());
            2 + long_bracket_length(comment).unwrap_or_else(line_length)
        }
        [quote @ (b'"' | b'\''), ..] => {
            let mut end = 1;
            while end < text.len() && text[end] != *quote {
                end += if text[end] == b'\\' { 2 } else { 1 };
            }
            text.len().min(end + 1)
        }
        _ => long_bracket_length(text).unwrap_or(1),
    }
}

/// The length of the `[[...]]` or `[==[...]==]` that `text` begins with.
fn long_bracket_length(text: &[u8]) -> Option<usize> {
    let inside = text.strip_prefix(b"[")?;
    let level = inside.iter().take_while(|byte| **byte == b'=').count();
    let inside = inside[level..].strip_prefix(b"[")?;
    let closing = format!("]{}]", "=".repeat(level));
    match inside.find(&closing) {
        Some(length) => Some(length + 2 * closing.len()),
        None => Some(text.len()),
    }
}
