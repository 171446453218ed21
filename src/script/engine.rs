//! Runs scripts.
//!
//! They all run in one coroutine, which yields each command to Rust and, in the end, the script's
//! result. So the caller's function is only borrowed, and a run creates no closure or environment.

use std::ops::Range;
use std::sync::Arc;

use bstr::BStr;
use foldhash::HashMap;
use mlua::{Function, IntoLuaMulti, Lua, MultiValue, Table, Thread, Value, Variadic};
use parking_lot::Mutex;
use smallvec::SmallVec;

use super::error::one_line;
use super::limits::{Limit, MAX_LIST_ITEMS, MAX_STRING_BYTES, Meter};
use super::{Reply, Script, ScriptError, Sha, library};

const MAX_COMPILED_SCRIPTS: usize = 256;

/// A Lua interpreter that runs one script at a time. It is costly to make, so keep it.
pub struct Engine {
    lua: Lua,
    serve: Function,
    /// The coroutine, if it is waiting for a script. One that was stopped is not used again.
    idle: Option<Thread>,
    compiled: HashMap<Sha, Function>,
    meter: Arc<Mutex<Meter>>,
    command: Command,
}

impl Default for Engine {
    fn default() -> Self {
        let meter = Arc::default();
        let (lua, serve) = library::interpreter(&meter).expect("the built-in Lua code runs");
        Self {
            lua,
            serve,
            idle: None,
            compiled: HashMap::default(),
            meter,
            command: Command::default(),
        }
    }
}

impl Engine {
    /// Runs `script`, which sends each command to `call` as its name and its arguments.
    ///
    /// A script that returns an error, as opposed to raising it, gives `Ok(Reply::Error(_))`.
    pub fn run(
        &mut self,
        script: &Script,
        keys: &[impl AsRef<[u8]>],
        args: &[impl AsRef<[u8]>],
        call: &mut dyn FnMut(&[&[u8]]) -> Reply,
    ) -> Result<Reply, ScriptError> {
        let inputs = keys.iter().map(BStr::new).chain(args.iter().map(BStr::new));
        let inputs: Variadic<&BStr> = inputs.collect();
        if inputs.len() > MAX_LIST_ITEMS {
            return Err(Limit::List.into());
        }
        if inputs.iter().any(|input| input.len() > MAX_STRING_BYTES) {
            return Err(Limit::String.into());
        }
        self.compile(script)?;
        let thread = match self.idle.take() {
            Some(thread) => thread,
            None => self.lua.create_thread(self.serve.clone())?,
        };
        *self.meter.lock() = Meter::default();

        let function = &self.compiled[&script.sha()];
        let mut step = self.resume(&thread, (function, keys.len(), inputs))?;
        let result = loop {
            match step {
                Step::Call(words) => {
                    let reply = self.command.send(&words, call);
                    let failed = matches!(reply, Reply::Error(_));
                    step = self.resume(&thread, (reply, failed))?;
                }
                Step::Returned(value) => break Reply::from_returned(&value),
                Step::Raised(failure) => break Err(raised(script, &failure)?),
            }
        };
        self.idle = Some(thread);
        result
    }

    fn compile(&mut self, script: &Script) -> Result<(), ScriptError> {
        if self.compiled.contains_key(&script.sha()) {
            return Ok(());
        }
        if self.compiled.len() == MAX_COMPILED_SCRIPTS {
            self.compiled.clear();
        }
        let function = script.compile(&self.lua)?;
        self.compiled.insert(script.sha(), function);
        Ok(())
    }

    fn resume(&self, thread: &Thread, values: impl IntoLuaMulti) -> Result<Step, ScriptError> {
        let yielded = thread.resume::<(Option<bool>, MultiValue)>(values);
        self.meter.lock().check()?;
        let (succeeded, mut values) = yielded?;
        Ok(match succeeded {
            None => Step::Call(values),
            Some(true) => Step::Returned(values.pop_front().unwrap_or_default()),
            Some(false) => Step::Raised(values.pop_front().unwrap_or_default()),
        })
    }
}

/// Why the coroutine yielded.
enum Step {
    Call(MultiValue),
    Returned(Value),
    Raised(Value),
}

/// The error for what `locate` made of a raised value.
fn raised(script: &Script, failure: &Value) -> mlua::Result<ScriptError> {
    let (error, line) = match failure {
        Value::Table(failure) => (failure.raw_get("error")?, failure.raw_get("line")?),
        // Lua does not call the handler for some errors, such as one in the handler.
        other => (other.clone(), 1),
    };
    let message = match &error {
        Value::Table(table) => table_message(table)?,
        Value::String(text) => format!("ERR {}", one_line(&text.as_bytes())),
        other => format!("ERR {}", one_line(other.to_string()?.as_bytes())),
    };
    let sha = script.sha();
    Ok(ScriptError::Raised { message, sha, line })
}

fn table_message(error: &Table) -> mlua::Result<String> {
    Ok(match error.raw_get("err")? {
        Value::String(text) => one_line(&text.as_bytes()),
        _ => "ERR unknown error".into(),
    })
}

/// The words of a script's command as bytes, in buffers that are used again.
#[derive(Default)]
struct Command {
    bytes: Vec<u8>,
    words: Vec<Range<usize>>,
}

impl Command {
    fn send(&mut self, words: &MultiValue, call: &mut dyn FnMut(&[&[u8]]) -> Reply) -> Reply {
        const MAX_COMMAND_BYTES: usize = 1 << 20;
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
        call(&words.collect::<SmallVec<[&[u8]; 8]>>())
    }
}
