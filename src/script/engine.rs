//! Runs scripts. A run creates no closure or environment.

use std::cell::RefCell;
use std::rc::Rc;

use bstr::BStr;
use foldhash::HashMap;
use mlua::{Function, Lua, Table, Value, Variadic};

use super::error::one_line;
use super::limits::{Limit, MAX_LIST_ITEMS, MAX_STRING_BYTES, Meter};
use super::{Reply, Script, ScriptError, Sha, command, library};

const MAX_COMPILED_SCRIPTS: usize = 256;

/// A Lua interpreter that runs one script at a time. It is costly to make, so keep it.
pub struct Engine {
    lua: Lua,
    run: Function,
    compiled: HashMap<Sha, Function>,
    meter: Rc<RefCell<Meter>>,
}

impl Default for Engine {
    fn default() -> Self {
        let meter = Rc::default();
        let (lua, run) = library::interpreter(&meter).expect("the built-in Lua code runs");
        Self {
            lua,
            run,
            compiled: HashMap::default(),
            meter,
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
        let function = match self.compiled.get(&script.sha()) {
            Some(function) => function,
            None => {
                if self.compiled.len() == MAX_COMPILED_SCRIPTS {
                    self.compiled.clear();
                }
                let function = script.compile(&self.lua)?;
                self.compiled.entry(script.sha()).or_insert(function)
            }
        };
        self.meter.replace(Meter::default());
        let ended = command::answered_by(call, || self.run.call((function, keys.len(), inputs)));
        self.meter.borrow().check()?;
        match ended? {
            (true, returned) => Reply::from_returned(&returned),
            (false, failure) => Err(raised(script, &failure)?),
        }
    }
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
