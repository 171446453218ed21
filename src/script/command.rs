//! Passes a script's commands to the function that the present run was given.

use std::ops::Range;

use mlua::{Function, Lua, MultiValue, Value};
use scoped_tls_hkt::scoped_thread_local;
use smallvec::SmallVec;

use super::Reply;

const MAX_COMMAND_BYTES: usize = 1 << 20;

// Lua can keep only a function that borrows nothing, and making one for each run is slow.
scoped_thread_local! {
    static mut CALL: for<'a> &'a mut (dyn FnMut(&[&[u8]]) -> Reply + 'a)
}

/// Runs `work`, during which [`sender`] passes commands to `call`.
pub(super) fn answered_by<T>(
    call: &mut dyn FnMut(&[&[u8]]) -> Reply,
    work: impl FnOnce() -> T,
) -> T {
    CALL.set(call, work)
}

/// The Lua function that takes a command's words, and returns its reply and whether it failed.
pub(super) fn sender(lua: &Lua) -> mlua::Result<Function> {
    let mut command = Command::default();
    lua.create_function_mut(move |_, words: MultiValue| {
        let reply = command.send(&words);
        let failed = matches!(reply, Reply::Error(_));
        Ok((reply, failed))
    })
}

/// The words of a script's command as bytes, in buffers that are used again.
#[derive(Default)]
struct Command {
    bytes: Vec<u8>,
    words: Vec<Range<usize>>,
}

impl Command {
    fn send(&mut self, words: &MultiValue) -> Reply {
        let refuse = |reason: &str| Reply::Error(format!("ERR {reason}"));
        if words.is_empty() {
            return refuse("Please specify at least one argument for this redis lib call");
        }
        self.bytes.clear();
        self.words.clear();
        for word in words {
            let start = self.bytes.len();
            match word {
                Value::String(text) => self.bytes.extend_from_slice(&text.as_bytes()),
                Value::Integer(number) => {
                    self.bytes
                        .extend(itoa::Buffer::new().format(*number).bytes());
                }
                Value::Number(number) if number.fract() == 0.0 => {
                    self.bytes.extend(format!("{number:.0}").bytes());
                }
                Value::Number(number) => self.bytes.extend(number.to_string().bytes()),
                _ => return refuse("Lua redis lib command arguments must be strings or integers"),
            }
            if self.bytes.len() > MAX_COMMAND_BYTES {
                return refuse("the script's command is too long; send it in parts");
            }
            self.words.push(start..self.bytes.len());
        }
        let words = self.words.iter().map(|word| &self.bytes[word.clone()]);
        let words: SmallVec<[&[u8]; 8]> = words.collect();
        CALL.with(|call| call(&words))
    }
}
